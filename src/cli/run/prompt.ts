import { decodeText, NotTextError } from "../../host/base/text.ts";
import { MAX_MESSAGE_CHARS } from "../../protocol/conversations.ts";
import { usageError } from "../command.ts";
import { printNotice } from "../terminal/output.ts";

/** Many callers leave stdin open and never write to it. */
const SILENCE_MS = 3000;
/** More than the longest message takes in any encoding. */
const MAX_PIPED_BYTES = 4 * MAX_MESSAGE_CHARS;

/** The prompt followed by any piped input, or "" if there is neither. */
export async function readPrompt(argument: string | undefined, { needed }: { needed: boolean }): Promise<string> {
  const given = argument?.trim() ? argument : "";
  const piped = process.stdin.isTTY ? "" : await readPipe({ mayGiveUp: given !== "" || !needed });

  const text = [given, piped.trim() && piped.trimEnd()].filter(Boolean).join("\n\n");
  if (text.length > MAX_MESSAGE_CHARS) throw tooLong();
  return text;
}

async function readPipe({ mayGiveUp }: { mayGiveUp: boolean }): Promise<string> {
  const { stdin } = process;
  const silence = new Error("Nothing was piped in");
  const timer = mayGiveUp ? setTimeout(() => stdin.destroy(silence), SILENCE_MS) : undefined;
  const pieces: Buffer[] = [];
  let bytes = 0;

  try {
    for await (const piece of stdin as AsyncIterable<Buffer>) {
      clearTimeout(timer);
      pieces.push(piece);
      bytes += piece.length;
      if (bytes > MAX_PIPED_BYTES) throw tooLong();
    }
    return decodeText(Buffer.concat(pieces));
  } catch (error) {
    if (error instanceof NotTextError)
      throw usageError(`The piped input ${error.message}.`, "Or name the file in the prompt.");
    if (error !== silence) throw error;
    printNotice(
      `Nothing came on stdin in ${SILENCE_MS / 1000} seconds, so Belay goes on without it. ` +
        "Use < FILE for a slow command's saved output, or < /dev/null to skip the wait.",
    );
    return "";
  } finally {
    clearTimeout(timer);
  }
}

function tooLong(): Error {
  return usageError(
    `The prompt and the piped input are longer than ${MAX_MESSAGE_CHARS.toLocaleString("en")} characters.`,
    "Save the input as a file in the folder, and name it in the prompt.",
  );
}
