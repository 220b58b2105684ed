import { z } from "zod";
import { messageOf } from "../../../protocol/failure.ts";
import type { Category, Preview } from "../../../protocol/permission.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { firstLine } from "../../tools/bash/notes.ts";
import { diffTexts } from "../../tools/files/diff.ts";
import { locate, showName } from "../../tools/files/names.ts";
import { loadFile } from "../../tools/files/save.ts";
import { flatten } from "../../tools/files/text.ts";
import { commandPlan, type ForeignCall, failing, requireWritable } from "../external/call.ts";

export interface AgentCall {
  id: string;
  name: string;
  /** As the agent gives it, in a request. */
  category?: string;
  args?: unknown;
}

interface CallContext {
  boundary: Boundary;
  confined: boolean;
  /** It has begun, so whatever its arguments are, it must be recorded. */
  unasked: boolean;
}

type Details = Pick<ForeignCall, "description" | "plan">;

interface KnownTool extends Pick<ForeignCall, "name" | "category"> {
  read(args: unknown, context: CallContext): Details | Promise<Details>;
}

const UNTOLD = "(aionrs did not tell the arguments)";
const PLAIN_SHELL = /^(\/(usr\/)?bin\/)?(ba)?sh$/;
const HARMLESS = ["ToolSearch", "Skill", "EnterPlanMode", "ExitPlanMode"];

const File = z.object({ file_path: z.string() });
const Search = z.object({ pattern: z.string(), path: z.string().nullish() });
const Write = File.extend({ content: z.string() });
const Edit = File.extend({ old_string: z.string(), new_string: z.string(), replace_all: z.boolean().nullish() });
const Exec = z.object({ cmd: z.string(), shell: z.string().nullish() });

const TOOLS = new Map<string, KnownTool>([
  ["Read", { name: "read", category: "info", read: readFile }],
  ["ViewImage", { name: "read", category: "info", read: readFile }],
  ["Glob", { name: "find", category: "info", read: search }],
  ["Grep", { name: "grep", category: "info", read: search }],
  ["Write", { name: "write", category: "edit", read: write }],
  ["Edit", { name: "edit", category: "edit", read: edit }],
  ["ExecCommand", { name: "bash", category: "exec", read: exec }],
]);

/** Puts a call of aionrs's in Belay's terms. */
export async function translateCall(call: AgentCall, context: CallContext): Promise<ForeignCall> {
  const known = TOOLS.get(call.name);
  if (!known) {
    const category = HARMLESS.includes(call.name) ? "info" : call.category === "mcp" ? "mcp" : "exec";
    return { id: call.id, name: call.name, category, ...opaque(call, category, context) };
  }

  const { name, category, read } = known;
  try {
    return { id: call.id, name, category, ...(await read(call.args, context)) };
  } catch (error) {
    const whole = { id: call.id, name, category, ...opaque(call, category, context) };
    const problem = error instanceof z.ZodError ? `Bad arguments:\n${z.prettifyError(error)}` : messageOf(error);
    return context.unasked ? whole : failing(whole, problem);
  }
}

/** A call whose reach Belay cannot tell. Rules and "always" go by the tool's name. */
function opaque({ name, args }: AgentCall, category: Category, { boundary }: CallContext): Details {
  const shown = args === undefined ? UNTOLD : JSON.stringify(args);
  const preview = { kind: "command", command: `${name} ${shown}`, cwd: boundary.workspace } as const;
  const need = category === "info" ? ({ kind: "own" } as const) : ({ kind: "mcp", args } as const);
  return { description: firstLine(shown), plan: () => ({ target: preview.command, needs: [need], preview }) };
}

function readFile(args: unknown, { boundary }: CallContext): Details {
  const { file_path: typed } = File.parse(args);
  return onPath("read", showName(typed), { kind: "path", path: locate(typed, boundary) });
}

function search(args: unknown, { boundary }: CallContext): Details {
  const { pattern, path } = Search.parse(args);
  return onPath("read", showName(pattern), { kind: "path", path: locate(path || ".", boundary) });
}

function write(args: unknown, context: CallContext): Promise<Details> {
  const { file_path: typed, content } = Write.parse(args);
  return change(typed, context, (text = "") => [text, content]);
}

function edit(args: unknown, context: CallContext): Promise<Details> {
  const { file_path: typed, old_string: old, new_string: next, replace_all: all } = Edit.parse(args);
  return change(typed, context, (text) =>
    text?.includes(old) ? [text, text[all ? "replaceAll" : "replace"](old, () => next)] : [old, next],
  );
}

/** `versions` gets the file's text, unless the call has begun and may have changed it already. */
async function change(
  typed: string,
  { boundary, confined, unasked }: CallContext,
  versions: (text: string | undefined) => [before: string, after: string],
): Promise<Details> {
  const path = locate(typed, boundary);
  if (!unasked && confined) requireWritable("aionrs", boundary, path);

  const readable = !unasked && !isHidden(boundary, path);
  const existing = readable ? await loadFile(path) : undefined;
  const [before, after] = versions(existing?.bytes.toString());
  const { patch, notes } = await diffTexts(flatten(before), flatten(after));
  if (unasked) notes.push("As the model wrote it: aionrs did not ask, so the file was not compared.");

  const note = notes.join(" ") || undefined;
  return onPath("write", showName(typed), { kind: "diff", path, patch, created: readable && !existing, note });
}

function onPath(kind: "read" | "write", description: string, preview: Extract<Preview, { path: string }>): Details {
  const { path } = preview;
  return { description, plan: () => ({ target: path, needs: [{ kind, path }], preview }) };
}

function exec(args: unknown, { boundary, confined }: CallContext): Details {
  const { cmd: command, shell } = Exec.parse(args);
  const shown = shell ? `# In ${shell}\n${command}` : command;
  // Any other shell is a program that runs too, so rules, "always" and the ledger must see it.
  const ruled = shell && !PLAIN_SHELL.test(shell) ? `${quoteWords([shell])}\n${command}` : command;
  return { description: firstLine(command), plan: commandPlan(shown, boundary.workspace, confined, ruled) };
}
