import { usageError } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";

export const MAX_BYTES = 200 * 2 ** 20;
const MAX_FILES = 20_000;

/** Counts what one source brings, so that a wrong folder or an archive that multiplies cannot fill the disk. */
export class Allowance {
  readonly #name: string;
  #files = 0;
  #bytes = 0;

  constructor(name: string) {
    this.#name = name;
  }

  take(bytes: number, files = 1): void {
    this.#files += files;
    this.#bytes += bytes;
    if (this.#bytes > MAX_BYTES)
      throw usageError("TOO_LARGE", say("install.tooLarge", { name: this.#name, limit: MAX_BYTES / 2 ** 20 }));
    if (this.#files > MAX_FILES) {
      throw usageError(
        "TOO_LARGE",
        say("install.tooManyFiles", { name: this.#name, limit: MAX_FILES.toLocaleString("en") }),
      );
    }
  }
}
