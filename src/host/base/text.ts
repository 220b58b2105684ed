import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";
import { PhrasedError, say } from "../../protocol/phrases/say.ts";

/** Its message goes on from the name of what was read. */
export class NotTextError extends PhrasedError {
  constructor(bytes: Uint8Array, offending: string) {
    const [before = ""] = decodeLossily(bytes).split(offending, 1);
    super(say("system.notUtf8", { line: before.split("\n").length }));
  }
}

/**
 * How all that people write for Belay is read: as UTF-8, unless a byte-order mark says UTF-16. Anything else throws a
 * `NotTextError`. With `mayBeCut`, a last character that is not whole is left out.
 */
export function decodeText(bytes: Uint8Array, { mayBeCut = false } = {}): string {
  let text: string;
  try {
    text = new TextDecoder(getBOMEncoding(bytes) ?? "utf-8", { fatal: true }).decode(bytes, { stream: mayBeCut });
  } catch {
    throw new NotTextError(bytes, "\uFFFD");
  }

  if (text.includes("\0")) throw new NotTextError(bytes, "\0");
  return text;
}

/** For searching a file that may be anything. Bytes that make no sense become U+FFFD. */
export function decodeLossily(bytes: Uint8Array): string {
  return new TextDecoder(getBOMEncoding(bytes) ?? "utf-8").decode(bytes);
}
