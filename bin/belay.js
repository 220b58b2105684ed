#!/usr/bin/env node
import { enableCompileCache } from "node:module";

enableCompileCache();
await import(new URL("../dist/host/main.js", import.meta.url).href);
