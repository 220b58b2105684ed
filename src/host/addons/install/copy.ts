import { statSync } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import filenamify from "filenamify";
import { BelayError, causeOf, usageError } from "../../../protocol/failure.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import type { Home } from "../../base/home.ts";
import { isWithin } from "../../base/paths.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { ConfinedReader } from "../trust/confined-reader.ts";
import { Allowance, MAX_BYTES } from "./allowance.ts";
import type { Fetched, Staging } from "./fetch.ts";
import { badSource } from "./source.ts";

const LEFT_OUT = [".git", ".venv", "__pycache__", ".DS_Store"];

/** Reads a source, and nothing else that its links name. */
export class Copier {
  readonly reader: ConfinedReader;
  readonly #root: string;
  readonly #allowance: Allowance;
  readonly #leftOut: string[];

  constructor(home: Home, { root, name }: Fetched, { folder }: Staging) {
    this.reader = new ConfinedReader(home, { own: folder });
    this.#root = root;
    this.#allowance = new Allowance(name);
    // What is installed in a working folder is installed anew. What an archive bundles is part of it.
    this.#leftOut = isWithin(folder, root) ? LEFT_OUT : [...LEFT_OUT, "node_modules"];
  }

  /** A link becomes a copy of what it names, so the result stands alone. */
  async copy(from: string, to: string, parents: string[] = []): Promise<void> {
    try {
      const entry = await this.reader.find(from);
      if (!entry || parents.includes(entry.real)) return;
      if (!isWithin(this.#root, entry.real)) throw new PhrasedError(say("install.linksOut"));
      this.#allowance.take(entry.isFolder ? 0 : entry.sizeBytes);

      await mkdir(entry.isFolder ? to : dirname(to), { recursive: true });
      if (!entry.isFolder) {
        const mode = statSync(entry.real).mode & 0o100 ? 0o755 : 0o644;
        return await writeFile(to, await this.reader.read(entry, MAX_BYTES), { mode });
      }
      for (const child of this.reader.list(entry).filter((path) => !this.#leftOut.includes(basename(path)))) {
        await this.copy(child, join(to, basename(child)), [...parents, entry.real]);
      }
    } catch (error) {
      if (error instanceof BelayError) throw error;
      throw badSource(
        say("system.statement", { subject: relative(this.#root, from) || from, what: causeOf(error) }),
        say("install.nothingAdded"),
      );
    }
  }
}

/** A name that a source states must not lead elsewhere, or be hidden. */
export function folderName(name: string): string {
  return filenamify(name.replace(/^\.+/, ""), { replacement: "-" }) || "unnamed";
}

export function nameTaken(names: string): BelayError {
  return usageError("NAME_TAKEN", say("install.exists", { names }));
}

/** What is in the way goes to the staging folder, and comes back if the draft cannot take its place. */
export async function moveIntoPlace(draft: string, place: string): Promise<void> {
  const old = `${draft}.old`;
  await mkdir(dirname(place), { recursive: true });
  if (inspect(place)) await rename(place, old);
  try {
    await rename(draft, place);
  } catch (error) {
    if (inspect(old)) await rename(old, place);
    throw error;
  }
}
