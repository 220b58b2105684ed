import { createReadStream } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { conflict, usageError } from "../../../protocol/failure.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { findRepository } from "../../sandbox/git.ts";
import { startProcess } from "../../sandbox/processes.ts";
import { findOnPath } from "../../sandbox/programs.ts";
import type { Copies } from "../checkpoints/copies.ts";
import type { Entry } from "../checkpoints/entry.ts";
import type { DraftPlace } from "./layers.ts";
import type { Item } from "./review.ts";

const MAX_READ_BYTES = 4_000_000;
const NO_OBJECT = "0".repeat(40);
const NO_IDENTITY = ["-c", "user.name=Belay", "-c", "user.email=belay@localhost"];

interface Branching {
  name: string;
  subject: string;
  /** The commit that the folder was at when the draft was made. */
  head: string | undefined;
}

/** Runs the person's git on their own repository, with none of its hooks. Throws with its complaint. */
async function readGit(
  folder: string,
  host: NodeJS.ProcessEnv,
  args: string[],
  input?: Readable,
  index?: string,
): Promise<Buffer> {
  const git = findOnPath("git", host, ["/usr/bin"]);
  if (!git) throw new PhrasedError(say("changes.noGit"));

  const kept = Object.entries(host).filter(([name]) => !/^GIT_(?!AUTHOR_|COMMITTER_|CONFIG)/.test(name));
  const env = { ...Object.fromEntries(kept), GIT_INDEX_FILE: index, GIT_NO_LAZY_FETCH: "1" };
  const quiet = ["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", "-c", "core.splitIndex=false"];
  const child = startProcess(git, [...quiet, ...args], { cwd: folder, env });
  (input ?? Readable.from([])).on("error", () => child.kill()).pipe(child.stdin);

  const [output, code] = await Promise.all([buffer(child.stdout), child.ended]);
  if (code !== 0)
    throw new PhrasedError(child.stderrTail().trim().split("\n").at(-1) || say("changes.gitExited", { code }));
  return output;
}

async function runGit(...args: Parameters<typeof readGit>): Promise<string> {
  return (await readGit(...args)).toString().replace(/\n$/, "");
}

/** A file as it is in a commit. Nothing if it is not there, or is large. */
export async function readCommitted(
  { folder, env }: DraftPlace,
  commit: string,
  path: string,
): Promise<Buffer | undefined> {
  const ask = (what: string): Promise<Buffer | undefined> =>
    readGit(folder, env, ["-c", "protocol.allow=never", "cat-file", what, `${commit}:./${path}`]).catch(
      () => undefined,
    );
  return Number(await ask("-s")) <= MAX_READ_BYTES ? ask("blob") : undefined;
}

export function findHead(folder: string, env: NodeJS.ProcessEnv): Promise<string | undefined> {
  return runGit(folder, env, ["rev-parse", "--verify", "HEAD"]).catch(() => undefined);
}

/** One commit with the files that the draft has changed, but for those that git ignores. Gives its id. */
export async function keepAsBranch(
  { folder, root, env }: DraftPlace,
  copies: Copies,
  items: Item[],
  { name, subject, head }: Branching,
): Promise<string> {
  if (!findRepository(folder)) throw conflict(say("changes.notARepository", { folder }), say("changes.applyInstead"));

  const index = join(root, `index-${crypto.randomUUID()}`);
  const git = (args: string[], input?: Readable): Promise<string> => runGit(folder, env, args, input, index);
  const works = (args: string[]): Promise<boolean> =>
    git(args).then(
      () => true,
      () => false,
    );

  const ref = `refs/heads/${name}`;
  if (name.startsWith("-") || name === "HEAD" || !(await works(["check-ref-format", ref])))
    throw usageError("INVALID_INPUT", say("changes.badBranchName", { name }));
  if (await works(["rev-parse", "--verify", ref]))
    throw conflict(say("changes.branchExists", { name }), say("changes.otherName"));

  async function describe(path: string, entry: Entry): Promise<string> {
    const store = ["hash-object", "-w", "--stdin"];
    if (entry.kind === "link") return `120000 ${await git(store, Readable.from([entry.target]))}`;
    if (entry.kind !== "file") return `0 ${NO_OBJECT.padEnd(parent?.length ?? 0, "0")}`;

    const { hash, mode } = entry;
    const content = copies.large.has(hash)
      ? createReadStream(copies.large.pathOf(hash))
      : Readable.from([copies.read(hash)]);
    return `${mode & 0o100 ? 100755 : 100644} ${await git([...store, `--path=${path}`], content)}`;
  }

  const parent = head ?? (await findHead(folder, env));
  try {
    const prefix = await git(["rev-parse", "--show-prefix"]);
    await git(["read-tree", parent ?? "--empty"]);
    const before = await git(["write-tree"]);
    const tracked = new Set((await git(["ls-files", "-z"])).split("\0"));

    const lines: string[] = [];
    for (const { path, source, after } of items.filter(({ path, after }) => !after.ignored || tracked.has(path))) {
      if (source !== path) lines.push(`${await describe(source, { kind: "absent" })}\t${prefix}${source}\0`);
      if (after.kind !== "folder" || tracked.has(path))
        lines.push(`${await describe(path, after)}\t${prefix}${path}\0`);
    }
    await git(["update-index", "-z", "--index-info"], Readable.from(lines));
    const tree = await git(["write-tree"]);
    if (tree === before) throw conflict(say("changes.nothingForGit"));

    const identity = (await works(["var", "GIT_COMMITTER_IDENT"])) ? [] : NO_IDENTITY;
    const commit = await git([...identity, "commit-tree", tree, ...(parent ? ["-p", parent] : []), "-m", subject]);
    await git([...identity, "update-ref", "-m", "belay: kept a draft", ref, commit, ""]);
    return commit;
  } finally {
    await rm(index, { force: true });
  }
}
