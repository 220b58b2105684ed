import { hash } from "node:crypto";
import { readdir, readFile, realpath, stat } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { type Document, isMap, isNode, isScalar, LineCounter, parseDocument, visit } from "yaml";
import { explainIssues, type Mistake } from "../../host/base/config/mistakes.ts";
import { decodeText } from "../../host/base/text.ts";
import { messageOf } from "../../protocol/failure.ts";
import { english } from "../../protocol/phrases/say.ts";
import { refusal } from "../refusal.ts";
import { listFixture, readTree } from "../tree.ts";
import { type Task, TaskFile } from "./task.ts";

export const TASK_EXTENSION = /\.ya?ml$/i;
const MAX_TASK_BYTES = 2 ** 21;

/** What is often behind a line that the parser rejects, in its own obscure words. */
const SLIPS = [
  { sign: /^```/, message: "This is a Markdown fence", hint: "Remove it, and the one at the end." },
  { sign: /^\s*\u00a0|^[^:]*:\u00a0/, message: "There is a no-break space here", hint: "Type an ordinary one." },
  { sign: /^[\s-]*\w+：/, message: "The colon after the key is a full-width one", hint: 'Type ": " instead.' },
  { sign: /^[ -]*\w+: +[^\s"'[{|>#][^#]*: /, message: "A colon in text starts a key", hint: "Put the text in quotes." },
];

/** One file, or those that lie directly in a folder: its subfolders hold fixtures. */
export async function loadTasks(path: string): Promise<Task[]> {
  const found = await stat(path).catch(() => {
    throw refusal(`There is no task file or folder ${path}.`);
  });
  if (!found.isDirectory()) return [await loadTask(path)];

  const names = (await readdir(path)).filter((name) => TASK_EXTENSION.test(name) && !name.startsWith(".")).sort();
  if (names.length === 0) throw refusal(`${path} holds no task.`, "A task is a .yaml file.");

  const tasks: Task[] = [];
  for (const name of names) {
    const task = await loadTask(join(path, name));
    if (tasks.some((other) => other.name === task.name)) throw refusal(`${path} has two tasks named ${task.name}.`);
    tasks.push(task);
  }
  return tasks;
}

async function loadTask(file: string): Promise<Task> {
  const lineCounter = new LineCounter();
  const text = await readText(file);
  const document = parseDocument(text, { lineCounter, prettyErrors: false });
  const at = (offset: number, { message, hint }: Omit<Mistake, "path">): Error =>
    refusal(`${file}:${lineCounter.linePos(offset).line || 1}: ${english(message).replace(/\.$/, "")}.`, hint);

  const [broken] = [...document.errors, ...document.warnings];
  if (broken?.code === "MULTIPLE_DOCS") throw at(broken.pos[0], { message: "A file holds one task" });
  if (broken) {
    const line = text.split("\n")[lineCounter.linePos(broken.pos[0]).line - 1] ?? "";
    throw at(broken.pos[0], SLIPS.find(({ sign }) => sign.test(line)) ?? broken);
  }
  if (document.contents === null) throw at(0, { message: "The file is empty", hint: 'Begin with "task: What to do".' });

  let value: unknown;
  try {
    value = document.toJS();
  } catch (error) {
    throw at(findAlias(document), { message: messageOf(error) });
  }

  const { data, error } = TaskFile.safeParse(value, { reportInput: true });
  if (error) {
    const mistake = explainIssues(TaskFile, error.issues);
    throw at(locate(document, mistake.path), { ...mistake, message: inYamlTerms(english(mistake.message)) });
  }

  try {
    const fixture = data.fixture && (await realpath(resolve(dirname(file), data.fixture)));
    const tree = fixture ? await readTree(fixture, await listFixture(fixture)) : [];
    const fingerprint = hash("sha256", JSON.stringify([{ ...data, fixture: null, scripted: null }, [...tree]]));
    return { ...data, fixture, name: basename(file).replace(TASK_EXTENSION, ""), fingerprint };
  } catch (error) {
    throw at(locate(document, ["fixture"]), { message: `The fixture cannot be used: ${messageOf(error)}` });
  }
}

async function readText(file: string): Promise<string> {
  const found = await stat(file).catch(() => undefined);
  if (!found?.isFile() || found.size > MAX_TASK_BYTES) throw refusal(`${file} is not a task file of at most 2 MB.`);

  const bytes = await readFile(file);
  try {
    return decodeText(bytes).replace(/\r\n?/g, "\n");
  } catch (error) {
    throw refusal(`${file} ${messageOf(error)}.`);
  }
}

/** Mistakes are worded for JSON, whose quotes and braces a task does not need. */
function inYamlTerms(message: string): string {
  return message
    .replace(/text in double quotes$/, "text (put quotes round a number)")
    .replace(/an object in \{ \}$/, 'keys with values, as in "key: value"');
}

/** Where the key at `path` stands or, if it is missing, the nearest one above it. */
function locate(document: Document, path: Mistake["path"]): number {
  if (path.length === 0) return document.contents?.range?.[0] ?? 0;

  const above = path.slice(0, -1);
  const parent = document.getIn(above, true);
  const node = isMap(parent)
    ? parent.items.find(({ key }) => isScalar(key) && String(key.value) === path.at(-1))?.key
    : document.getIn(path, true);
  return (isNode(node) ? node.range?.[0] : undefined) ?? locate(document, above);
}

/** An unquoted glob such as `*.log` reads as an alias that leads nowhere. */
function findAlias(document: Document): number {
  let offset = 0;
  visit(document, {
    Alias(_, alias) {
      if (!alias.resolve(document)) offset ||= alias.range?.[0] ?? 0;
    },
  });
  return offset;
}
