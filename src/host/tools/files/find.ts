import { basename, dirname, join, relative } from "node:path";
import { z } from "zod";
import { say } from "../../../protocol/phrases/say.ts";
import { attempt, inspect, openReal } from "../../sandbox/inspect.ts";
import type { Outcome, Tool } from "../tool.ts";
import { isOffLimits, SystemText, showName, showPath } from "./names.ts";
import { openFolder } from "./open.ts";
import { listing, planRead, type ReadCall } from "./reading.ts";
import { globFilter, IGNORED_NOTE, IncludeIgnored, ripgrep, walkFlags, watchWalk } from "./ripgrep.ts";

const DEFAULT_LIMIT = 1000;
const MAX_LIMIT = 20_000;

const Args = z.object({
  pattern: SystemText.min(1),
  path: SystemText.optional(),
  limit: z.int().min(1).optional(),
  includeIgnored: IncludeIgnored.optional(),
});
type Args = z.infer<typeof Args>;

export const findTool: Tool<Args> = {
  name: "find",
  category: "info",
  description: "Find files at any depth by a glob, such as *.md.",
  parameters: Args,
  rare: ["limit"],
  short: { description: "Find files by a glob, such as *.md.", parameters: ["pattern"] },
  describe: ({ pattern, path }) =>
    path ? say("approvals.patternIn", { pattern: showName(pattern), path: showName(path) }) : showName(pattern),
  plan: (args, { boundary }) => planRead(args.path, boundary, (path, call) => find(path, args, call)),
};

async function find(root: string, args: Args, call: ReadCall): Promise<Outcome> {
  const { boundary, signal } = call;
  await using folder = await openFolder(root);
  const wanted = await globFilter(args.pattern, root);
  const limit = Math.min(args.limit ?? DEFAULT_LIMIT, MAX_LIMIT);

  const lines: string[] = [];
  const notes: string[] = [];

  const isSteady = watchWalk(root, folder);
  /** A folder has been listed whole by the time of its first result. */
  const steady = new Map<string, boolean>();

  function isGenuine(path: string): boolean {
    if (!steady.has(dirname(path))) steady.set(dirname(path), isSteady(path));
    return steady.get(dirname(path)) || isReallyThere(path);
  }

  function take(record = ""): boolean {
    const path = join(root, record);
    if (!wanted(relative(root, path)) || isOffLimits(boundary, path, "find") || !isGenuine(path)) return true;

    if (lines.length === limit) {
      notes.push(`There are more than these ${limit} files. Narrow the search or raise limit.`);
      return false;
    }
    lines.push(showPath(path, boundary));
    return true;
  }

  const flags = ["--files", "--null", ...walkFlags(root, boundary, args.includeIgnored)];
  notes.push(...(await ripgrep({ flags, source: folder.anchor, separator: "\0", signal, take })));

  if (lines.length === 0 && !args.includeIgnored) notes.push(IGNORED_NOTE);
  return listing(lines.length > 0 ? lines : ["No files match."], notes, call);
}

function isReallyThere(path: string): boolean {
  using folder = attempt(() => openReal(dirname(path)));
  return folder !== undefined && inspect(join(folder.path, basename(path))) !== undefined;
}
