import { createHash, randomUUID } from "node:crypto";
import { existsSync } from "node:fs";
import { mkdir, rename, rm, writeFile } from "node:fs/promises";
import { basename, dirname, join, relative } from "node:path";
import { messageOf } from "../../../protocol/failure.ts";
import type { Reach } from "./reach.ts";

const MAX_ENTRIES = 5000;
export const MAX_CODE_BYTES = 50 * 2 ** 20;

/** Files by their paths from the workspace. The same bytes are hashed and copied, so nothing can come between. */
export type Code = Map<string, Buffer>;

export function hash(content: string | Buffer): string {
  return createHash("sha256").update(content).digest("hex");
}

/** All of a folder or, by throwing, none of it. A link is read as what it leads to. */
export async function readCode(reach: Reach, workspace: string, place: string): Promise<Code> {
  const code: Code = new Map();
  let entries = 0;
  let bytes = 0;

  async function visit(path: string): Promise<void> {
    if (++entries > MAX_ENTRIES) throw new Error(`it has over ${MAX_ENTRIES} files and folders`);

    const name = relative(workspace, path);
    const blame = (error: unknown): never => {
      throw new Error(`${name} ${messageOf(error)}`);
    };
    const entry = await reach.find(path).catch(blame);
    if (!entry) return;

    if (entry.isFolder) {
      for (const child of await reach.list(entry)) if (!/^\.(git|DS_Store)$/.test(basename(child))) await visit(child);
      return;
    }

    const content = await reach.read(entry, MAX_CODE_BYTES).catch(blame);
    bytes += content.length;
    if (bytes > MAX_CODE_BYTES) throw new Error(`it is larger than ${MAX_CODE_BYTES / 2 ** 20} MB`);
    if (name !== place) code.set(name, content);
  }

  await visit(join(workspace, place));
  return code;
}

/** The folder appears whole or not at all, also when several processes make it at once. */
export async function keepCopy(folder: string, code: Code): Promise<void> {
  if (code.size === 0 || existsSync(folder)) return;

  const draft = `${folder}.${randomUUID()}`;
  try {
    for (const [name, content] of code) {
      await mkdir(dirname(join(draft, name)), { recursive: true });
      await writeFile(join(draft, name), content, { flag: "wx" });
    }
    await rename(draft, folder);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (!existsSync(folder)) throw error;
  }
}
