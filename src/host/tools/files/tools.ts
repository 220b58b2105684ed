import type { ReadDocument } from "../documents/documents.ts";
import type { Tool } from "../tool.ts";
import { editTool } from "./edit.ts";
import { findTool } from "./find.ts";
import { grepTool } from "./grep.ts";
import { lsTool } from "./ls.ts";
import { readTool } from "./read.ts";
import { writeTool } from "./write.ts";

export function createFileTools(readDocument: ReadDocument): Tool[] {
  return [readTool(readDocument), writeTool, editTool, grepTool, findTool, lsTool];
}
