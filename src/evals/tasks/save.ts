import { existsSync } from "node:fs";
import { mkdir, readdir, readFile, realpath, rm, writeFile } from "node:fs/promises";
import { basename, dirname, isAbsolute, join } from "node:path";
import { applyPatch, parsePatch, reversePatch } from "diff";
import { stringify } from "yaml";
import type { z } from "zod";
import { realPath } from "../../host/base/paths.ts";
import type { Host } from "../../host/host.ts";
import { drawBoundary, isHidden } from "../../host/sandbox/boundary/boundary.ts";
import type { FileChange } from "../../protocol/changes.ts";
import type { Conversation, Run } from "../../protocol/conversations.ts";
import { refusal } from "../refusal.ts";
import { copyFiles, listFixture } from "../tree.ts";
import { finalReply, toTranscript } from "../trial/transcript.ts";
import { loadTasks, TASK_EXTENSION } from "./load.ts";
import { TaskFile } from "./task.ts";

const LEFT_OUT = /^(\.git|\.belay|\.aionrs|node_modules|\.env(\..*)?)$/;
const QUOTED_LINES = 3;
const HEADING = "# Saved from a conversation. The expectations are what happened then: keep those that matter.\n";

type Draft = z.input<typeof TaskFile>;

/** Writes the task, and beside it the workspace as it was before the conversation. Returns what needs a look. */
export async function saveAsTask(host: Host, conversation: Conversation, file: string): Promise<string[]> {
  const { workspace, sessionMode } = conversation.extra;
  const fixture = file.replace(TASK_EXTENSION, "");
  if (fixture === file) throw refusal("A task's file name ends in .yaml.");
  if (conversation.status === "running") throw refusal("The conversation is still running.");
  for (const path of [file, fixture]) if (existsSync(path)) throw refusal(`${path} exists already.`);

  const { messages, runs } = host.conversations.snapshot(conversation.id, { limit: 2 ** 31 });
  const transcript = toTranscript(messages, workspace);
  const [task, ...followUps] = transcript.flatMap(({ kind, text }) => (kind === "person" ? text : []));
  if (!task) throw refusal("The conversation has no message.");

  const boundary = drawBoundary(host.home, conversation);
  const ofOtherTasks = await findTaskPaths(dirname(file));
  const isKept = (path: string): boolean =>
    !isAbsolute(path) &&
    !path.split("/").some((part) => part === ".." || LEFT_OUT.test(part)) &&
    !ofOtherTasks.includes(join(workspace, path)) &&
    !isHidden(boundary, join(workspace, path));
  const paths = await listFixture(workspace, isKept);
  await mkdir(fixture, { recursive: true });
  await copyFiles(workspace, fixture, paths);

  const copy = await realpath(fixture);
  const warnings = [...new Set(runs.flatMap(describeGaps))];
  const changed = new Set<string>();
  for (const run of runs.toReversed()) {
    for (const change of run.changes?.files.filter(({ path }) => isKept(path)) ?? []) {
      changed.add(change.path);
      const undone = await undo(host, run, change, join(copy, change.path)).catch(() => false);
      if (!undone) warnings.push(`${change.path} could not be put back as it was. Mend it in ${fixture}.`);
    }
  }
  if (
    messages.some(
      (message) => message.type === "text" && (message.content.attachedFiles ?? message.content.attachedDirs),
    )
  ) {
    warnings.push("Attached files and folders are not part of the task.");
  }

  const calls = transcript.filter((line) => line.kind === "call");
  const tools = [...new Set(calls.map(({ tool }) => tool))].map((tool) =>
    TaskFile.shape.tools.safeParse([tool]).success ? tool : `other:${tool}`,
  );
  const denied = calls.filter(({ state }) => state === "denied");
  const files: Record<string, object> = {};
  for (const path of [...changed].sort()) {
    // A link may lead to a file that is left out, whose lines must not be quoted.
    const place = join(boundary.workspace, path);
    if (realPath(place) === place) files[path] = await expectationOf(copy, workspace, path);
    else warnings.push(`${path} is a link, so nothing is expected of it. Name it in expect.mayChange.`);
  }
  const reply = finalReply(transcript);
  const draft: Draft = {
    task,
    followUps: followUps.length > 0 ? followUps : undefined,
    fixture: basename(fixture),
    mode: sessionMode,
    approvals: [
      ...denied.map(({ subject }) => ({ match: `^${RegExp.escape(subject)}$`, answer: "deny" as const })),
      ...tools.map((tool) => ({ tool, answer: "allow" as const })),
    ],
    expect: { files, tools },
    rubric: reply.trim() ? `The outcome agrees with this earlier reply:\n${reply}` : undefined,
  };
  if (runs.at(-1)?.outcome !== "finished") warnings.push("The last turn did not finish, so its work may be partial.");
  if (changed.size === 0) {
    warnings.push("No change of a file is known, so add what the reply must say: expect.evidence or expect.reply.");
  }

  await writeFile(file, HEADING + stringify(draft), { flag: "wx" });
  return warnings;
}

/** The tasks in a folder and their fixtures. In a new fixture they would give away answers, and double with each save. */
async function findTaskPaths(folder: string): Promise<string[]> {
  const paths: string[] = [];
  for (const name of await readdir(folder).catch(() => [])) {
    const file = join(await realpath(folder), name);
    const [task] = TASK_EXTENSION.test(name) ? await loadTasks(file).catch(() => []) : [];
    if (task) paths.push(file, ...(task.fixture ? [task.fixture] : []));
  }
  return paths;
}

function describeGaps({ changes }: Run): string[] {
  if (!changes) return [];

  const gaps = changes.uncovered.map(({ subject, why }) => `Not put back: ${subject}. ${why}`);
  if (changes.failure) gaps.push("A turn's changes were not recorded, so the fixture may already hold them.");
  if (changes.total > changes.files.length) gaps.push("A turn changed over 200 files, and not all were put back.");
  return gaps;
}

async function undo(host: Host, run: Run, { path, kind }: FileChange, copy: string): Promise<boolean> {
  // Through a link, the person's own file would be changed.
  if (realPath(copy) !== copy) return false;
  if (kind === "added") return rm(copy, { force: true }).then(() => true);

  const { patch, note } = await host.rewinds.diff(run.conversationId, run.id, path);
  const [parsed] = parsePatch(patch);
  const now = kind === "deleted" ? "" : await readFile(copy, "utf8");
  const earlier = !note && parsed ? applyPatch(now, reversePatch(parsed)) : false;
  if (earlier === false) return false;

  await mkdir(dirname(copy), { recursive: true });
  await writeFile(copy, earlier);
  return true;
}

async function expectationOf(fixture: string, workspace: string, path: string): Promise<object> {
  const read = (folder: string) => readFile(join(folder, path), "utf8").catch(() => undefined);
  const [before = "", after] = await Promise.all([read(fixture), read(workspace)]);
  if (after === undefined) return { exists: false };

  const added = after
    .split("\n")
    .map((line) => line.trim())
    .filter((line) => /^[^\0\ufffd]{1,200}$/.test(line) && !before.includes(line));
  return added.length > 0 ? { contains: added.slice(0, QUOTED_LINES) } : { unchanged: before === after };
}
