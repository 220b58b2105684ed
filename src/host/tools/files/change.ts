import { z } from "zod";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { type Plan, type Prepared, ToolError } from "../tool.ts";
import { diffTexts } from "./diff.ts";
import { flatten } from "./lines.ts";
import { explained, locate, showName, showPath } from "./names.ts";
import { loadFile, MAX_FILE_BYTES, requireWritable, saveFile, sha256 } from "./save.ts";

export const Text = z.string().refine((text) => text.isWellFormed(), "Must not contain half of a surrogate pair");

/** What a file is to become. */
export interface Change {
  bytes: Buffer;
  /** The text, for the preview. */
  before: string;
  after: string;
  /** What a diff of the text does not show, for the person and the model. */
  notes: string[];
}

type Verb = "Edited" | "Wrote";

/** Works out the change from the file's bytes, which are undefined if it does not exist. */
export type Changer = (bytes: Buffer | undefined, name: string) => Promise<Change>;

/** The part that `write` and `edit` share. */
export function planChange(typed: string, boundary: Boundary, verb: Verb, changer: Changer): Plan {
  if (typed.endsWith("/")) throw new ToolError(`${showName(typed)} names a folder. Give the path of a file.`);

  const path = locate(typed, boundary);
  return {
    target: path,
    needs: [{ kind: "write", path }],
    prepare: () => explained(path, () => prepareChange(path, showPath(path, boundary), verb, changer)),
  };
}

async function prepareChange(path: string, name: string, verb: Verb, changer: Changer): Promise<Prepared> {
  const existing = await loadFile(path);
  if (existing) await requireWritable(path, existing);

  const { bytes, before, after, notes } = await changer(existing?.bytes, name);
  if (bytes.length > MAX_FILE_BYTES) {
    throw new ToolError(`${name} would be over ${MAX_FILE_BYTES / 2 ** 20} MB, the limit for write and edit.`);
  }

  const same = existing?.bytes.equals(bytes);
  if (existing && existing.stats.nlink > 1 && !same) notes.push("Its other hard links keep the old content.");

  const done = same
    ? `${name} already has this content.`
    : `${existing ? verb : "Created"} ${name} (${bytes.length} bytes).`;
  const evidence = {
    path,
    before: existing ? sha256(existing.bytes) : null,
    after: sha256(bytes),
    summary: [done, ...notes].join(" "),
  };

  const diff = await diffTexts(flatten(before), flatten(after));
  const note = [...notes, ...diff.notes].join(" ");
  return {
    preview: { kind: "diff", path, patch: diff.patch, created: !existing, ...(note && { note }) },
    evidence,
    // An edit names the text that it replaces. A write replaces whatever is there, so that is part of what is approved.
    basis: verb === "Edited" ? undefined : (evidence.before ?? "absent"),
    run: (execution) => explained(path, () => saveFile(bytes, evidence, execution)),
  };
}
