import { lstatSync } from "node:fs";
import { isAbsolute, join, sep } from "node:path";
import { z } from "zod";
import type { Rule } from "../../../protocol/config.ts";
import { messageOf } from "../../../protocol/failure.ts";
import type { Category, Preview } from "../../../protocol/permission.ts";
import { say, sentences, worded } from "../../../protocol/phrases/say.ts";
import { rulesFor } from "../../broker/policy/rules.ts";
import { type Boundary, isHidden } from "../../sandbox/boundary/boundary.ts";
import { WRITERS } from "../../sandbox/boundary/denials.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { firstLine } from "../../tools/bash/notes.ts";
import { diffTexts } from "../../tools/files/diff.ts";
import { locate, showName } from "../../tools/files/names.ts";
import { openFile } from "../../tools/files/open.ts";
import { loadFile } from "../../tools/files/save.ts";
import { flatten } from "../../tools/files/text.ts";
import type { Need } from "../../tools/tool.ts";
import { commandPlan, type ForeignCall, failing, requireWritable } from "../external/call.ts";
import { settingsFolder } from "./launch.ts";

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
/** The commands of a skill reach Belay's shell, where each is decided by itself. */
const HARMLESS = ["ToolSearch", "EnterPlanMode", "ExitPlanMode", "Skill"];

/** These would go on to do things that Belay cannot see. Each has what the model is told if it calls one even so. */
export const TURNED_OFF = new Map([["Spawn", "Its sub-agents would work without asking. Do the work yourself."]]);
if (process.platform === "win32") {
  TURNED_OFF.set("Skill", "Its commands would run without asking. Read the skill's file, and follow it.");
}

const File = z.object({ file_path: z.string() });
const Search = z.object({ pattern: z.string(), path: z.string().nullish() });
const Write = File.extend({ content: z.string() });
const Edit = File.extend({ old_string: z.string(), new_string: z.string(), replace_all: z.boolean().nullish() });
const Exec = z.object({ cmd: z.string(), shell: z.string().nullish() });

const TOOLS = new Map<string, KnownTool>([
  ["Read", { name: "read", category: "info", read: readText }],
  ["ViewImage", { name: "read", category: "info", read: viewImage }],
  ["Glob", { name: "find", category: "info", read: search }],
  ["Grep", { name: "grep", category: "info", read: grep }],
  ["Write", { name: "write", category: "edit", read: write }],
  ["Edit", { name: "edit", category: "edit", read: edit }],
  ["ExecCommand", { name: "bash", category: "exec", read: exec }],
]);

/** Puts a call of aionrs's in Belay's terms. */
export async function translateCall(call: AgentCall, context: CallContext): Promise<ForeignCall> {
  const known = TOOLS.get(call.name);
  if (!known) return translateOther(call, context);

  const { name, category, read } = known;
  try {
    return { id: call.id, name, category, ...(await read(call.args, context)) };
  } catch (error) {
    const whole = { id: call.id, name, category, ...opaque(call, category, context) };
    const problem = error instanceof z.ZodError ? `Bad arguments:\n${z.prettifyError(error)}` : messageOf(error);
    return context.unasked ? whole : failing(whole, problem);
  }
}

/** What the call is to run, if it is of a command. */
export function commandOf({ name, args }: AgentCall): string | undefined {
  return name === "ExecCommand" ? Exec.safeParse(args).data?.cmd : undefined;
}

/** The deny rules for these tools that a sandbox does not enforce by itself. */
export function rulesBeyondSandbox(rules: Rule[], tools: string[], confined: boolean): Rule[] {
  const isMounted = ({ tool, match }: Rule): boolean => confined && !!match && ["read", ...WRITERS].includes(tool);
  return rulesFor(rules, tools, "deny").filter((rule) => !isMounted(rule));
}

/** Its Write puts a new file in the old one's place. The result gives that the permissions which the file has now. */
export function notePermissions({ name }: AgentCall, needs: Need[]): (() => Promise<void>) | undefined {
  const [need] = needs;
  if (name !== "Write" || need?.kind !== "write") return undefined;

  const before = attempt(() => lstatSync(need.path));
  if (!before?.isFile()) return undefined;
  return async () => {
    await using file = await openFile(need.path);
    const { mode, nlink } = await file.stat();
    if (mode !== before.mode && nlink === 1) await file.chmod(before.mode & 0o777);
  };
}

function translateOther(call: AgentCall, context: CallContext): ForeignCall {
  const { id, name } = call;
  const category = HARMLESS.includes(name) ? "info" : call.category === "mcp" ? "mcp" : "exec";
  const whole = { id, name, category, ...opaque(call, category, context) } as const;

  const why = TURNED_OFF.get(name);
  return why && !context.unasked ? failing(whole, `${name} is turned off. ${why}`) : whole;
}

/** A call whose reach Belay cannot tell. Rules and "always" go by the tool's name. */
function opaque({ name, args }: AgentCall, category: Category, { boundary }: CallContext): Details {
  const shown = args === undefined ? UNTOLD : JSON.stringify(args);
  const target = `${name} ${shown}`;
  const preview = { kind: "command", command: target, cwd: boundary.workspace } as const;
  const need = category === "info" ? ({ kind: "own" } as const) : ({ kind: "mcp", args } as const);
  return { description: firstLine(shown), plan: () => ({ target, needs: [need], preview }) };
}

/** aionrs takes a path as it is written: `~` is a folder of that name. */
function literally(typed: string, { workspace }: Boundary): string {
  return isAbsolute(typed) ? typed : workspace + sep + typed;
}

function reading(description: string, typed: string, boundary: Boundary, neverAsks: boolean): Details {
  const path = locate(literally(typed, boundary), boundary);
  return onPath({ kind: "read", path, neverAsks }, showName(description), { kind: "path", path });
}

function readText(args: unknown, { boundary }: CallContext): Details {
  const { file_path: typed } = File.parse(args);
  return reading(typed, typed, boundary, true);
}

function viewImage(args: unknown, { boundary }: CallContext): Details {
  const { file_path: typed } = File.parse(args);
  return reading(typed, typed, boundary, false);
}

function search(args: unknown, { boundary }: CallContext): Details {
  const { pattern, path } = Search.parse(args);
  return reading(pattern, path || ".", boundary, true);
}

/** aionrs hands the pattern to ripgrep as it is, and one of ripgrep's options runs a program. */
function grep(args: unknown, context: CallContext): Details {
  if (!Search.parse(args).pattern.startsWith("-")) return search(args, context);
  throw new Error('A pattern that begins with "-" would be taken for an option. Write that "-" as "[-]".');
}

function write(args: unknown, context: CallContext): Promise<Details> {
  const { file_path: typed, content } = Write.parse(args);
  if (!context.unasked && attempt(() => lstatSync(literally(typed, context.boundary)))?.isSymbolicLink()) {
    throw new Error(`${showName(typed)} is a link, which Write would replace. Write the file that it leads to.`);
  }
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
  const path = locate(literally(typed, boundary), boundary);
  if (!unasked && confined) requireWritable("aionrs", boundary, path);

  const readable = !unasked && !isHidden(boundary, path);
  const existing = readable ? await loadFile(path) : undefined;
  const [before, after] = versions(existing?.bytes.toString());
  const { patch, notes } = await diffTexts(flatten(before), flatten(after));
  if (unasked) notes.push(say("agents.notCompared"));

  const note = sentences(...notes) || undefined;
  return onPath(
    { kind: "write", path },
    showName(typed),
    worded({
      kind: "diff",
      path,
      patch,
      created: readable && !existing,
      note,
    }),
  );
}

function onPath(need: Extract<Need, { kind: "read" | "write" }>, description: string, preview: Preview): Details {
  return { description, plan: () => ({ target: need.path, needs: [need], preview }) };
}

/** Any other shell than Belay's would run the command in the agent's own sandbox. */
function exec(args: unknown, { boundary, confined, unasked }: CallContext): Details {
  const { cmd: command, shell } = Exec.parse(args);
  if (shell && !unasked && !["auto", "bash", join(settingsFolder(boundary), "bin", "bash")].includes(shell)) {
    throw new Error('Commands run in bash. Leave out "shell", and start any other shell in the command itself.');
  }
  return { description: firstLine(command), plan: commandPlan(command, boundary.workspace, confined) };
}
