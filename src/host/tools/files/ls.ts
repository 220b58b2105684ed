import type { Dirent } from "node:fs";
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { z } from "zod";
import type { Outcome, Tool } from "../tool.ts";
import { isOffLimits, SystemText, showName } from "./names.ts";
import { openFolder } from "./open.ts";
import { listing, planRead, type ReadCall } from "./reading.ts";

const DEFAULT_LIMIT = 500;

const Args = z.object({
  path: SystemText.optional(),
  limit: z.int().min(1).optional(),
});
type Args = z.infer<typeof Args>;

export const lsTool: Tool<Args> = {
  name: "ls",
  category: "info",
  description: "List a folder.",
  parameters: Args,
  rare: ["limit"],
  short: { description: "List a folder.", parameters: ["path"] },
  describe: ({ path }) => showName(path || "."),
  plan: (args, { boundary }) => planRead(args.path, boundary, (path, call) => list(path, args, call)),
};

async function list(path: string, { limit = DEFAULT_LIMIT }: Args, call: ReadCall): Promise<Outcome> {
  await using folder = await openFolder(path);
  const { compare } = new Intl.Collator("en", { numeric: true });
  const entries = (await readdir(folder.anchor, { withFileTypes: true }))
    .filter(({ name }) => !isOffLimits(call.boundary, join(path, name), "ls"))
    .sort((one, other) => compare(one.name, other.name));

  const notes: string[] = [];
  if (entries.length === 0) notes.push("The folder is empty.");
  if (entries.length > limit) notes.push(`The first ${limit} of ${entries.length} entries. Raise limit or use find.`);
  return listing(entries.slice(0, limit).map(showEntry), notes, call);
}

function showEntry(entry: Dirent): string {
  if (entry.isDirectory()) return `${showName(entry.name)}/`;
  if (entry.isFile()) return showName(entry.name);
  return `${showName(entry.name)} (${entry.isSymbolicLink() ? "link" : "pipe, socket or device"})`;
}
