#!/usr/bin/env node
// Everything under bin/ must run on Node 12: no `?.`, no `??`, no top-level await.
import { startBelay } from "./launcher/belay.js";
import { launch } from "./launcher/launch.js";

launch(import.meta.url, startBelay);
