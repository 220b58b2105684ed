import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { AssistantMessage, ToolCall } from "@earendil-works/pi-ai";
import { isObject } from "../../../protocol/json.ts";
import type { Step } from "../../../protocol/pipe/extensions.ts";
import { quoteWords, toScript } from "../../../protocol/shell-words.ts";
import { schemaOf, type Tool } from "../../tools/tool.ts";
import { translateEditor } from "./editor-commands.ts";
import { parseLoosely, unfence } from "./loose-json.ts";

// Models are trained on other agents' tools, and servers' parsers lose types. What is plain is put right here, before
// the reply is stored, so the card, the policy, the tool and the model's own history all have the same call.

type Fields = Record<string, unknown>;

interface Schema {
  type?: unknown;
  properties?: Record<string, Schema>;
  required?: unknown;
  items?: Schema;
  anyOf?: unknown;
  oneOf?: unknown;
}

/** Other agents' names for Belay's tools. Here and below, letter case and punctuation do not count. */
const TOOL_ALIASES: Record<string, string[]> = {
  read: ["read_file", "view", "view_file", "open_file"],
  write: ["write_file", "write_to_file", "create_file"],
  edit: ["edit_file", "multi_edit", "str_replace", "replace", "search_replace", "replace_string_in_file"],
  grep: ["grep_search", "search_file_content"],
  find: ["glob", "find_files"],
  ls: ["list", "list_dir", "list_directory", "list_files"],
  bash: [
    ...["shell", "shell_command", "run_shell_command", "run_command", "exec", "exec_command", "execute_bash"],
    ...["execute_command", "run_terminal_cmd", "run_in_terminal", "terminal"],
  ],
  fetch: ["web_fetch", "fetch_url"],
  web_search: ["search_web", "google_web_search"],
  update_plan: ["todo_write", "write_todos"],
  task: ["agent"],
  ask: ["ask_user", "ask_user_question", "request_user_input", "question"],
};

/** And for their parameters. */
const PARAMETER_ALIASES: Record<string, string[]> = {
  path: ["file_path", "file", "filename", "absolute_path", "target_file", "dir_path", "directory", "dir", "paths"],
  edits: ["changes", "replacements"],
  content: ["contents", "file_text", "text"],
  oldText: ["old_string", "old_str", "old", "search", "find"],
  newText: ["new_string", "new_str", "new", "replace", "replacement"],
  offset: ["start_line", "line_start"],
  pattern: ["query", "regex", "glob", "glob_pattern"],
  glob: ["include", "file_pattern"],
  ignoreCase: ["-i", "case_insensitive"],
  context: ["-C", "-A", "-B", "context_lines"],
  limit: ["head_limit", "max_results", "max_lines", "num_lines"],
  command: ["cmd", "script"],
  background: ["run_in_background", "is_background"],
  id: ["job_id"],
  plan: ["todos", "steps"],
  step: ["content", "text", "title", "description"],
  options: ["choices"],
  url: ["address", "path", "file"],
  target: ["ref", "selector"],
  text: ["key", "value"],
};

/** Anthropic's editor, under each name that it has had, and Goose's. Its `command` says which tool is meant. */
const EDITORS = ["str_replace_editor", "str_replace_based_edit_tool", "text_editor"];

/** The browser's actions, by their names in Playwright's MCP server. There each is a tool: `browser_navigate`. */
const BROWSER_ACTIONS: Record<string, string[]> = {
  open: ["open", "navigate", "goto"],
  snapshot: ["snapshot", "wait_for", "resize"],
  click: ["click"],
  type: ["type", "fill", "select_option"],
  press: ["press", "press_key"],
  screenshot: ["screenshot", "take_screenshot"],
  console: ["console", "console_messages"],
};

/** The statuses of a checklist's steps, in other agents' words. */
const STATUSES: Record<string, string[]> = {
  pending: ["pending", "todo", "not_started"],
  in_progress: ["in_progress", "doing", "active"],
  completed: ["completed", "complete", "done"],
};

/** What a server's parser leaves round a name: `functions.read:0`, `read<|channel|>commentary`. */
const ROUND_A_NAME = /^(?:functions?|tools?|default_api|repo_browser|container)[.:/]|(?:<\|.*|:\d+|\(\))$/gs;
const WRAPPERS = ["arguments", "parameters", "args", "input"];
const LONGEST_TIMEOUT_SECONDS = 3600;
const MOST_ECHOES = 10;
const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60 };
/** Pi keeps arguments that it could not parse only in its complaint, after these words. */
const UNPARSED = /\n\nReceived arguments:\n(.*)/s;

/** Calls of other shapes, whose parameters have been given Belay's names. */
const RESHAPERS: Record<string, (args: Fields) => Fields> = {
  read({ view_range, line_range = view_range, end_line, line_end = end_line, limit, ...args }) {
    const [offset = args.offset, last = line_end] = Array.isArray(line_range) ? line_range : [];
    // A limit of 0 or -1 is how some tools are asked for all.
    const lines = limit ?? (Number(last) - (Number(offset) || 1) + 1 || 0);
    return { ...args, ...(offset !== undefined && { offset }), ...(!(Number(lines) <= 0) && { limit: lines }) };
  },

  grep({ case_sensitive, caseSensitive = case_sensitive, ...args }) {
    if (Array.isArray(args.glob) && !args.glob.some((glob) => /^!|[{}]/.test(glob))) args.glob = `{${args.glob}}`;
    return /^false$/i.test(String(caseSensitive)) ? { ignoreCase: true, ...args } : args;
  },

  write({ description, explanation, ...args }) {
    const isParsed = typeof args.content === "object" && /\.json$/i.test(String(args.path));
    return isParsed ? { ...args, content: `${JSON.stringify(args.content, null, 2)}\n` } : args;
  },

  edit({ description, explanation, instruction, expected_replacements, ...args }) {
    // Any other count is a check that Belay would not make.
    if (Number(expected_replacements ?? 1) !== 1) return { expected_replacements, ...args };

    const { path, encoding, edits = [], ...beside } = args;
    if (!Array.isArray(edits) || !edits.every(isObject)) return args;
    if (edits.length > 0 && Object.keys(beside).some((key) => bare(key) !== "replaceall")) return args;

    const isPath = (key: string): boolean => key === "path" || isAlias(PARAMETER_ALIASES, "path", bare(key));
    const all = (edits.length > 0 ? edits : [{}]).map((edit) => Object.entries({ ...beside, ...edit }));
    const paths = new Set([path, ...all.flat().map(([key, value]) => (isPath(key) ? value : undefined))]);
    paths.delete(undefined);
    if (paths.size !== 1) return args;

    const plain = all.map((entries) => Object.fromEntries(entries.filter(([key]) => !isPath(key))));
    return { path: [...paths][0], ...(encoding !== undefined && { encoding }), edits: plain };
  },

  ask({ question, options, questions = [{ question, options }] }) {
    const withLabels = (one: unknown): unknown => {
      if (!isObject(one)) return { question: one };
      if (!Array.isArray(one.options)) return { question: one.question };

      const named = (option: Fields): string => [option.label, option.description].filter(Boolean).join(": ");
      return { ...one, options: one.options.map((option) => (isObject(option) ? named(option) : String(option))) };
    };
    return { questions: Array.isArray(questions) ? questions.map(withLabels) : questions };
  },

  update_plan({ plan, ...args }) {
    const withStatus = (step: unknown): unknown => {
      if (!isObject(step)) return { step, status: "pending" };
      const said = bare(String(step.status ?? "pending"));
      return { ...step, status: Object.keys(STATUSES).find((known) => isAlias(STATUSES, known, said)) ?? step.status };
    };
    return { ...args, plan: Array.isArray(plan) ? plan.map(withStatus) : plan };
  },

  browser({ element, height, values, ...args }) {
    const chosen = Array.isArray(values) && { text: values[0] };
    return { ...chosen, ...args, action: browserAction(String(args.action)) ?? args.action };
  },

  bash({ workdir, working_directory, directory, dir_path, cwd, timeout_ms, ...args }) {
    const words = /^\["/.test(String(args.command)) ? parsed(args.command) : args.command;
    if (Array.isArray(words)) args.command = toScript(words.map(String));
    if (typeof args.command === "string") args.command = unfence(args.command);

    // Were they dropped, the command would run without them.
    if (isObject(args.env) && typeof args.command === "string") {
      const settings = Object.entries(args.env).map(([name, value]) => `${name}=${value}`);
      if (settings.length > 0) args.command = `export ${quoteWords(settings)}; ${args.command}`;
      delete args.env;
    }

    const [, count, unit = ""] = /^(\d+) ?(ms|s|m)(?:ec|in)?(?:ond|ute)?s?$/.exec(String(args.timeout)) ?? [];
    if (count) args.timeout = Number(count) * (UNIT_SECONDS[unit] ?? 1);
    if (args.timeout === 0) delete args.timeout;
    if (timeout_ms || Number(args.timeout) > LONGEST_TIMEOUT_SECONDS) {
      args.timeout = Math.min(Number(timeout_ms || args.timeout) / 1000, LONGEST_TIMEOUT_SECONDS);
    }

    // Were the folder dropped, the command would run in the wrong one.
    const folder = workdir || working_directory || directory || dir_path || cwd;
    if (typeof folder !== "string" || folder === "." || typeof args.command !== "string") return args;
    const word = folder.startsWith("~/") ? `~/${quoteWords([folder.slice(2)])}` : quoteWords([folder]);
    return {
      ...args,
      command: `cd ${word} ${/[;\n]|\|\||(?<![&>])&(?![&>])/.test(args.command) ? "|| exit;" : "&&"} ${args.command}`,
    };
  },
};

/** `own` are Belay's tools, whose parameters a small model is not offered in full. */
export function mendCalls(
  message: AssistantMessage,
  offered: Step["tools"],
  own: Tool[],
  history: AgentMessage[] = [],
): AssistantMessage {
  function mend(sent: ToolCall): ToolCall {
    const call = withBrowser(withoutEditor(withArgumentsRead(sent), offered, history), offered);
    const name = nameMeant(call.name, offered);
    const spec = offered.find((tool) => tool.name === name);
    // An extension that reshapes its own arguments gets them as they came.
    if (!spec || spec.prepares || call.argumentsError) return { ...call, name };

    const tool = own.find((candidate) => candidate.name === name);
    const schema = (tool ? schemaOf(tool) : spec.parameters) as Schema;
    const args = mendFields(unwrap(call, schema), schema, tool !== undefined);
    const reshaped = tool && RESHAPERS[name]?.(args);
    return {
      ...call,
      name,
      arguments: (reshaped ? mendFields(reshaped, schema, true) : args) as ToolCall["arguments"],
    };
  }

  const content = message.content.map((block) => (block.type === "toolCall" ? mend(block) : block));
  return { ...message, content: withoutEchoes(content) };
}

/** A model that is stuck may write one command until its reply is full, and the loop guard looks only between replies. */
function withoutEchoes(content: AssistantMessage["content"]): AssistantMessage["content"] {
  let last: unknown;
  let count = 0;

  return content.map((block) => {
    if (block.type !== "toolCall") return block;

    const command = block.name === "bash" ? block.arguments.command : undefined;
    count = command !== undefined && command === last ? count + 1 : 1;
    last = command;
    const argumentsError = `The reply has this command more than ${MOST_ECHOES} times in a row. It was not run again.`;
    return count > MOST_ECHOES ? { ...block, argumentsError } : block;
  });
}

function withArgumentsRead(call: ToolCall): ToolCall {
  const { argumentsError = "", ...rest } = call;
  const read = parsed(UNPARSED.exec(argumentsError)?.[1]);
  const [args, other] = read === null ? [{}] : [read].flat();
  return isObject(args) && other === undefined ? { ...rest, arguments: args as ToolCall["arguments"] } : call;
}

function withoutEditor(call: ToolCall, offered: Step["tools"], history: AgentMessage[]): ToolCall {
  const isOffered = (name: string): boolean => offered.some((tool) => tool.name === name);
  if (!EDITORS.map(bare).includes(saidIn(call.name)) || isOffered(nameMeant(call.name, offered))) return call;

  const meant = translateEditor(unwrap(call, { properties: {} }), history);
  return meant && isOffered(meant.name) ? ({ ...call, ...meant } as ToolCall) : call;
}

function withBrowser(call: ToolCall, offered: Step["tools"]): ToolCall {
  const isOffered = (name: string): boolean => offered.some((tool) => tool.name === name);
  const action = saidIn(call.name).startsWith("browser") && browserAction(saidIn(call.name));
  if (!action || !isOffered("browser") || isOffered(nameMeant(call.name, offered))) return call;
  return { ...call, name: "browser", arguments: { ...call.arguments, action } };
}

function browserAction(said: string): string | undefined {
  return Object.keys(BROWSER_ACTIONS).find((known) =>
    isAlias(BROWSER_ACTIONS, known, bare(said).replace(/^browser/, "")),
  );
}

/** The first rule that fits any tool decides, and only if it fits just one. */
function nameMeant(name: string, offered: Step["tools"]): string {
  const names = offered.map((tool) => tool.name);
  if (names.includes(name)) return name;

  const said = saidIn(name);
  const rules = [
    (known: string) => bare(known) === said,
    (known: string) => isAlias(TOOL_ALIASES, known, said),
    // An MCP tool, without the start of its name.
    (known: string) => known.split("__").some((_, index, parts) => bare(parts.slice(index).join("")) === said),
  ];
  const [meant = name, other] = rules.map((rule) => names.filter(rule)).find(({ length }) => length > 0) ?? [];
  return other ? name : meant;
}

function saidIn(name: string): string {
  return bare(name.trim().replace(ROUND_A_NAME, ""));
}

function bare(name: string): string {
  return name.toLowerCase().replace(/[\s_.:/-]/g, "");
}

function isAlias(aliases: Record<string, string[]>, known: string, said: string): boolean {
  return Object.hasOwn(aliases, known) && (aliases[known] ?? []).some((alias) => bare(alias) === said);
}

function unwrap({ name, arguments: args }: ToolCall, { properties }: Schema): Fields {
  const [key = "", other] = Object.keys(args).filter((one) => one !== "name" || args.name !== name);
  if (other || !WRAPPERS.includes(key) || !properties || key in properties) return args;

  const inner = parsed(args[key]);
  return isObject(inner) ? inner : args;
}

/** Another's tool may take names that it does not list, so there a name changes only to supply a required one. */
function mendFields(fields: Fields, schema: Schema, isOwn: boolean): Fields {
  const properties = schema.properties ?? {};
  const required: unknown[] = Array.isArray(schema.required) ? schema.required : [];
  const mended = new Map<string, unknown>();

  for (const [key, value] of Object.entries(fields)) {
    const fits = (known: string): boolean =>
      (isOwn || required.includes(known)) &&
      (fields[known] ?? mended.get(known)) === undefined &&
      (bare(known) === bare(key) || (isOwn && isAlias(PARAMETER_ALIASES, known, bare(key))));
    const name = Object.hasOwn(properties, key) ? key : (Object.keys(properties).find(fits) ?? key);
    const wanted = properties[name] ?? {};
    const types = typesOf(wanted);

    // Pi's check would turn null into the text "null", and "" into 0.
    const isNull = value === null && (isOwn || (types.length > 0 && !types.includes("null")));
    const isBlank = types.length > 0 && !types.includes("string") && ["", "null", "None"].includes(value as string);
    if (!isNull && !isBlank) mended.set(name, mendValue(value, wanted, isOwn));
  }
  return Object.fromEntries(mended);
}

function mendValue(value: unknown, schema: Schema, isOwn: boolean): unknown {
  const types = typesOf(schema);
  if (typeof value === "string" && types.includes("string")) return value;

  if (types.length === 1 && types[0] === "string" && Array.isArray(value) && value.length === 1) {
    return typeof value[0] === "string" ? value[0] : value;
  }

  const read = parsed(value);
  const { items, ...shape } = choicesOf(schema).find((choice) => choice.items || choice.properties) ?? {};
  if (types.includes("object") && isObject(read)) return mendFields(read, shape, isOwn);
  if (
    types.includes("array") &&
    (Array.isArray(read) || (types.length === 1 && !(typeof value === "string" && value.trimStart().startsWith("["))))
  ) {
    return (listIn(read, items ?? {}) ?? [value]).map((item) => mendValue(item, items ?? {}, isOwn));
  }

  if (types.includes("boolean") && typeof value === "string" && /^(true|false)$/i.test(value)) {
    return value.toLowerCase() === "true";
  }
  return typeof read === "number" && (types.includes("number") || types.includes("integer")) ? read : value;
}

/** Parsers of XML calls give a list as `{ item: [] }` or `{ 0: …, 1: … }`. */
function listIn(value: unknown, items: Schema): unknown[] | undefined {
  if (Array.isArray(value)) return items.type === "object" ? value.flat() : value;
  if (!isObject(value)) return undefined;

  const keys = Object.keys(value);
  const isList = keys.join() === "item" || (keys.length > 0 && keys.every((key, index) => key === String(index)));
  return isList && items.type && !items.properties?.[keys[0] ?? ""] ? Object.values(value).flat() : undefined;
}

function choicesOf(schema: Schema): Schema[] {
  return [schema, schema.anyOf, schema.oneOf].flat().filter(isObject);
}

/** Empty if the schema does not say. */
function typesOf(schema: Schema): unknown[] {
  const choices = choicesOf(schema);
  return choices.slice(1).every(({ type }) => type) ? choices.flatMap(({ type }) => type ?? []) : [];
}

function parsed(value: unknown): unknown {
  return typeof value === "string" ? parseLoosely(value) : value;
}
