import { stripVTControlCharacters } from "node:util";
import type { Failure } from "../../../protocol/failure.ts";

const STDERR_SHOWN_CHARS = 1000;

/** An agent that answers with an error has failed itself. If it has gone or fallen silent, the link to it has. */
export function agentFailure(code: string, message: string, stderr: string): Failure {
  const tail = stripVTControlCharacters(stderr).trim().slice(-STDERR_SHOWN_CHARS).toWellFormed();
  const layer = code === "AGENT_ERROR" ? "agent" : "bridge";
  return { layer, code, message: tail ? `${message} Its last output: ${tail}` : message };
}
