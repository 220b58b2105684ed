import { text } from "node:stream/consumers";
import { usageError } from "../command.ts";

/** Asks without showing it, or takes what is piped in. A key is never an argument, which others could see. */
export async function readKey(routeId: string): Promise<string> {
  if (!process.stdin.isTTY) return text(process.stdin);

  const { isCancel, password } = await import("@clack/prompts");
  const key = await password({ message: `API key for ${routeId}`, output: process.stderr });
  if (isCancel(key)) throw usageError("No key was entered.");
  return key ?? "";
}
