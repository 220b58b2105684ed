import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { findChromium } from "../../../bin/launcher/chromium.js";
import { findOnPath } from "../../../bin/launcher/places.js";
import { loadTasks } from "../../evals/tasks/load.ts";
import type { Task } from "../../evals/tasks/task.ts";
import { type Build, usageError } from "../command.ts";
import { type JsonFlag, printList } from "../routes/shared.ts";
import { printNotice } from "../terminal/output.ts";
import { proseLine, shorten } from "../terminal/text.ts";

export interface ChoiceFlags {
  skill?: string;
  smoke?: boolean;
}

export async function chooseTasks(
  path: string | undefined,
  { skill, smoke }: ChoiceFlags,
  { distFolder }: Build,
): Promise<{ tasks: Task[]; skillFolder?: string }> {
  if (smoke && path !== undefined) throw usageError("--smoke brings its own tasks, and takes no path.");

  const shipped = join(dirname(distFolder), "evals");
  const usual = existsSync("evals") ? "evals" : shipped;
  const all = await loadTasks(smoke ? join(shipped, "smoke") : (path ?? usual));
  if (skill === undefined) return { tasks: all };

  const folder = resolve(skill.replace(/SKILL\.md$/i, ""));
  const isFolder = /[\\/.]/.test(skill);
  if (isFolder && !existsSync(join(folder, "SKILL.md"))) throw usageError(`${folder} holds no SKILL.md.`);

  const name = basename(folder).toLowerCase();
  const tasks = all.filter(({ expect }) =>
    Object.keys(expect.skills).some((covered) => covered.toLowerCase() === name),
  );
  if (tasks.length === 0) throw usageError(`No task covers the skill ${name}.`, "A task names it in expect.skills.");
  return { tasks, skillFolder: isFolder ? folder : undefined };
}

export async function list(path: string | undefined, flags: ChoiceFlags & JsonFlag, build: Build): Promise<void> {
  const { tasks } = await chooseTasks(path, flags, build);
  printList(tasks, flags, "", { NAME: ({ name }) => name, TASK: ({ task }) => shorten(proseLine(task), 90) });
}

/** Leaves out, and names, the tasks that need a program which this machine lacks. */
export function withPrograms(tasks: Task[]): Task[] {
  const runnable = tasks.filter(({ name, needs = [] }) => {
    const missing = needs.filter((program) => !(program === "chromium" ? findChromium() : findOnPath(program)));
    if (missing.length > 0) printNotice(`Left out: ${name} needs ${missing.join(" and ")}.`);
    return missing.length === 0;
  });
  if (runnable.length === 0) throw usageError("No task can run here.", "Install the programs that they need.");
  return runnable;
}
