import { usageError } from "../command.ts";

const MAX_KEY_CHARS = 8192;

/** Asks without showing it, or takes what is piped in. A key is never an argument, which others could see. */
export async function readKey(message: string): Promise<string> {
  if (!process.stdin.isTTY) return readPipedKey();

  const { isCancel, password } = await import("@clack/prompts");
  const key = await password({ message, output: process.stderr });
  if (isCancel(key)) throw usageError("No key was entered.");
  return key ?? "";
}

async function readPipedKey(): Promise<string> {
  let key = "";
  for await (const piece of process.stdin.setEncoding("utf8")) {
    key += piece;
    if (key.length > MAX_KEY_CHARS) {
      throw usageError(
        `The piped input is longer than a key may be: ${MAX_KEY_CHARS.toLocaleString("en")} characters.`,
      );
    }
  }
  return key;
}
