import { MAX_MESSAGE_CHARS } from "../../protocol/conversations.ts";
import { usageError } from "../command.ts";
import { printNotice } from "../terminal/output.ts";

/** Many callers leave stdin open and never write to it. */
const SILENCE_MS = 3000;

/** The prompt followed by any piped input, or "" if there is neither. */
export async function readPrompt(argument: string | undefined, { needed }: { needed: boolean }): Promise<string> {
  const given = argument?.trim() ? argument : "";
  const piped = process.stdin.isTTY ? "" : await readPipe({ mayGiveUp: given !== "" || !needed });

  const text = [given, piped.trim() && piped.trimEnd()].filter(Boolean).join("\n\n");
  checkLength(text);
  return text;
}

async function readPipe({ mayGiveUp }: { mayGiveUp: boolean }): Promise<string> {
  const { stdin } = process;
  const silence = new Error("Nothing was piped in");
  const timer = mayGiveUp ? setTimeout(() => stdin.destroy(silence), SILENCE_MS) : undefined;
  const decoder = new TextDecoder();
  let text = "";

  try {
    for await (const bytes of stdin as AsyncIterable<Buffer>) {
      clearTimeout(timer);
      if (bytes.includes(0))
        throw usageError("The piped input is not UTF-8 text.", "Name the file in the prompt instead.");
      text += decoder.decode(bytes, { stream: true });
      checkLength(text);
    }
  } catch (error) {
    if (error !== silence) throw error;
    printNotice(
      `Nothing came on stdin in ${SILENCE_MS / 1000} seconds, so Belay goes on without it. ` +
        "Use < FILE for a slow command's saved output, or < /dev/null to skip the wait.",
    );
  } finally {
    clearTimeout(timer);
  }
  return text + decoder.decode();
}

function checkLength(text: string): void {
  if (text.length <= MAX_MESSAGE_CHARS) return;
  throw usageError(
    `The prompt and the piped input are longer than ${MAX_MESSAGE_CHARS.toLocaleString("en")} characters.`,
    "Save the input as a file in the folder, and name it in the prompt.",
  );
}
