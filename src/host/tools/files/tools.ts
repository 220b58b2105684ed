import type { Tool } from "../tool.ts";
import { editTool } from "./edit.ts";
import { findTool } from "./find.ts";
import { grepTool } from "./grep.ts";
import { lsTool } from "./ls.ts";
import { readTool } from "./read.ts";
import { writeTool } from "./write.ts";

export const fileTools: Tool[] = [readTool, writeTool, editTool, grepTool, findTool, lsTool];
