import { BelayError } from "../../../protocol/failure.ts";
import { isObject } from "../../../protocol/json.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { splitWords } from "../../../protocol/shell-words.ts";

/** One server of an `mcpServers` block, as somebody wrote it. */
export type RawEntry = Record<string, unknown>;

/** Other apps' names for Belay's keys. */
const SYNONYMS = new Map([
  ["transport", "type"],
  ["transportType", "type"],
  ["serverUrl", "url"],
  ["httpUrl", "url"],
  ["baseUrl", "url"],
  ["uri", "url"],
  ["environment", "env"],
  ["envs", "env"],
  ["enabled_tools", "onlyTools"],
  ["disabled_tools", "disabledTools"],
  ["available_tools", "onlyTools"],
  ["isActive", "enabled"],
  ["excludeTools", "disabledTools"],
  ["includeTools", "onlyTools"],
  ["tools", "onlyTools"],
  ["auth", "oauth"],
  ["http_headers", "headers"],
  ["startup_timeout_sec", "waitSeconds"],
  ["tool_timeout_sec", "timeoutSeconds"],
]);

/** Those that say what runs. Trust must see them too, so only `withPlainCommand` knows them. */
const COMMAND_SYNONYMS = new Map([
  ["cmd", "command"],
  ["working_directory", "cwd"],
]);

const OAUTH_SYNONYMS = new Map([
  ["CLIENT_ID", "clientId"],
  ["CLIENT_SECRET", "clientSecret"],
  ["scopes", "scope"],
  ["client_id", "clientId"],
  ["client_secret", "clientSecret"],
  ["callback_port", "callbackPort"],
]);

interface Addition {
  into: string;
  /** Nothing if the value has another form, which the entry's check then reports. */
  read(value: unknown): [string, unknown][] | false;
}

const variable = (name: unknown, fallback = ""): string => `\${${name}${fallback}}`;
const isNames = (value: unknown): value is string[] =>
  Array.isArray(value) && value.every((name) => typeof name === "string");

/** Goose's and Codex's keys that add to one of Belay's. To Codex, an unset variable in `env_vars` is no error. */
const ADDITIONS = new Map<string, Addition>([
  ["env_keys", { into: "env", read: (names) => isNames(names) && names.map((name) => [name, variable(name)]) }],
  ["env_vars", { into: "env", read: (names) => isNames(names) && names.map((name) => [name, variable(name, ":-")]) }],
  ["bearer_token_env_var", { into: "headers", read: (name) => [["Authorization", `Bearer ${variable(name)}`]] }],
  ["bearer_token", { into: "headers", read: (token) => [["Authorization", `Bearer ${token}`]] }],
  [
    "env_http_headers",
    {
      into: "headers",
      read: (names) => isObject(names) && Object.entries(names).map(([header, name]) => [header, variable(name)]),
    },
  ],
  ["scopes", { into: "oauth", read: (scopes) => [["scope", scopes]] }],
]);

const ONLY_RULES = say("mcp.onlyRules");

/** Keys that do something in another app and nothing here, each with what the person is told. */
const IGNORED = new Map([
  ["autoApprove", ONLY_RULES],
  ["alwaysAllow", ONLY_RULES],
  ["trust", ONLY_RULES],
  ["default_tools_approval_mode", ONLY_RULES],
  ["required", say("mcp.neverRequired")],
  ["oauth_resource", say("mcp.ownAddress")],
  ["sandboxEnabled", say("mcp.sandboxKey")],
  ...["timeout", "initTimeout", "startup_timeout_ms"].map((key) => [key, say("mcp.timeoutKeys")] as const),
  ["lifecycle", say("mcp.lifecycle")],
  ["directTools", say("mcp.directTools")],
]);
const MEANINGLESS = [
  "description",
  "name",
  "source",
  "icon",
  "version",
  "gallery",
  "dev",
  "watchPaths",
  "bundled",
  "display_name",
  "supports_parallel_tool_calls",
];
/** JSON has no comments, so people write them as keys. */
const REMARK = /^(?:\/\/|[_$#]|comment$)/;
/** A whole command line, as Cursor takes it. A path with a space in it starts otherwise, and a shell's signs are not split. */
const COMMAND_LINE = /^[\w.-]+ [^|&;<>`\\]+$/;

/** Without these the server would not get what it needs. */
const UNSUPPORTED = new Map([
  ["envFile", say("mcp.useEnv")],
  ["headersHelper", say("mcp.putHeaders")],
  ["authProviderType", say("mcp.useOAuth")],
]);

/** Gemini CLI's form. Anything less like a variable's name may be a password. */
const BARE_VARIABLE = /(?<=^|^\w+ )\$([A-Z]+|[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+)$/;
const UNFILLED_VARIABLE = /(?:^|[\s=:/])\$[A-Za-z_]/;
/** opencode's. */
const BRACED_VARIABLE = /(?<!\$)\{((?:env|file):[^{}]+)\}/g;

export function badEntry(message: Text, hint?: Text): BelayError {
  return new BelayError({ layer: "config", code: "BAD_MCP_SERVER", message, hint });
}

/** Whether this key's values are variables or headers. */
export function holdsValues(key: string): boolean {
  return ["env", "headers"].includes(SYNONYMS.get(key) ?? key);
}

/** The servers by name, wherever another app's settings keep them. */
export function findServers(file: RawEntry): unknown {
  const key = Object.keys(file).find((name) => /(?:^|\.)mcpServers$/.test(name));
  const block = (key && file[key]) ?? file.mcp_servers ?? file.servers ?? file.context_servers ?? gooseServers(file);
  // Continue keeps a list, in which each has its name.
  const isList = Array.isArray(block) && block.every((entry) => isObject(entry) && typeof entry.name === "string");
  if (block) return isList ? Object.fromEntries(block.map((entry) => [entry.name, entry])) : block;

  const { mcp } = file;
  const isBlock = isObject(mcp) && !("command" in mcp || "url" in mcp);
  return isBlock ? (mcp.servers ?? mcp) : file;
}

/** Goose lists its own parts among them. */
function gooseServers({ extensions }: RawEntry): RawEntry | undefined {
  const entries = Object.entries(isObject(extensions) ? extensions : {});
  const servers = entries.filter(([, entry]) => isObject(entry) && (entry.cmd || entry.uri));
  return servers.length > 0 ? Object.fromEntries(servers) : undefined;
}

/** What of an entry has no effect, where its writer would expect one. */
export function ignoredKeys(raw: RawEntry): Text[] {
  const isSet = (value: unknown): boolean => ![undefined, "null", "[]"].includes(JSON.stringify(value));
  const perTool = isObject(raw.tools) && isSet(raw.tools) ? [say("mcp.toolsIgnored", { rules: ONLY_RULES })] : [];
  const ignored = [...IGNORED]
    .filter(([key]) => isSet(raw[key]) && (raw[key] !== false || key === "sandboxEnabled"))
    .map(([key, why]) => say("mcp.keyIgnored", { key, why }));
  const literal = keysWithUnfilled(raw).map((key) => say("mcp.bareVariable", { key }));
  return [...ignored, ...perTool, ...literal];
}

function keysWithUnfilled(raw: RawEntry): string[] {
  const entry = withPlainCommand(raw);
  // A shell fills in its script's variables by itself.
  const hasScript = [entry.args].flat().some((word) => typeof word === "string" && /^-l?c$/.test(word));

  return Object.keys(entry).filter((key) => {
    const isPassedOn = holdsValues(key) || (SYNONYMS.get(key) ?? key) === "url" || (key === "args" && !hasScript);
    const value = isPassedOn && rewriteVariables(entry[key], holdsValues(key));
    return (isObject(value) ? Object.values(value) : [value].flat()).some(
      (text) => typeof text === "string" && UNFILLED_VARIABLE.test(text),
    );
  });
}

/** opencode has the command and its arguments in one list, and Zed has them in an object with the variables. */
export function withPlainCommand(raw: RawEntry): RawEntry {
  const { transport, ...outer } = raw;
  if (isObject(transport)) return withPlainCommand({ ...outer, ...transport });

  for (const [other, own] of COMMAND_SYNONYMS) {
    const { [other]: value, ...rest } = raw;
    if (value !== undefined && isBlank(own, raw[own] ?? null)) return withPlainCommand({ ...rest, [own]: value });
  }

  const { args } = raw;
  const command =
    typeof raw.command === "string" && COMMAND_LINE.test(raw.command) ? splitWords(raw.command) : raw.command;
  if (Array.isArray(command)) return { ...raw, command: command[0], args: [command.slice(1), args ?? []].flat() };
  if (!isObject(command)) return raw;

  const { path, ...beside } = command;
  return { ...raw, ...beside, command: path };
}

/** As forms and templates leave what is not used. */
function isBlank(key: string, value: unknown): boolean {
  // Goose writes an empty list for "all".
  if (key === "available_tools" && Array.isArray(value)) return value.length === 0;
  // A list of tools that is not one must not pass for "all".
  if (/tools$/i.test(key)) return value === null;
  return value === null || value === "" || (isObject(value) && Object.keys(value).length === 0);
}

/** An entry that may have been written for another app, in Belay's keys. Nothing in it has been checked yet. */
export function translate(raw: RawEntry): RawEntry {
  const entry = new Map<string, unknown>();
  for (const [key, value] of Object.entries(withoutToolSettings(withPlainCommand(raw)))) {
    if (isBlank(key, value) || REMARK.test(key) || IGNORED.has(key) || MEANINGLESS.includes(key)) continue;
    const unsupported = UNSUPPORTED.get(key);
    if (unsupported) throw badEntry(say("mcp.keyUnsupported", { key, unsupported }));

    const own = SYNONYMS.get(key) ?? key;
    const isRepeated = own !== key && (!isBlank(own, raw[own] ?? null) || entry.has(own));
    if (isRepeated && !["type", "url"].includes(own)) throw badEntry(say("mcp.keyTwice", { key, own }));
    if (!isRepeated) entry.set(own, rewriteVariables(value, holdsValues(key)));
  }

  for (const [key, { into, read }] of ADDITIONS) {
    const [added, own = {}] = [entry.has(key) && read(entry.get(key)), entry.get(into)];
    if (!added || !isObject(own)) continue;
    entry.set(into, { ...Object.fromEntries(added), ...own });
    entry.delete(key);
  }

  const { onlyTools, oauth } = Object.fromEntries(entry);
  if (Array.isArray(onlyTools) && onlyTools.includes("*")) entry.delete("onlyTools");
  if (typeof oauth === "boolean") entry.delete("oauth");
  if (isObject(oauth)) entry.set("oauth", translateOAuth(oauth));
  return Object.fromEntries(entry);
}

/** Under `tools`, Codex says for each whether it asks. Anything else there may be meant to switch one off. */
function withoutToolSettings(raw: RawEntry): RawEntry {
  const { tools, ...rest } = raw;
  const isApproval = (settings: unknown): boolean =>
    isObject(settings) && Object.keys(settings).join() === "approval_mode";
  const all = isObject(tools) ? Object.values(tools) : [];
  return all.length > 0 && all.every(isApproval) ? rest : raw;
}

function translateOAuth({ enabled: _, ...oauth }: RawEntry): RawEntry {
  return Object.fromEntries(
    Object.entries(oauth).map(([key, value]) => [
      OAUTH_SYNONYMS.get(key) ?? key,
      Array.isArray(value) ? value.join(" ") : value,
    ]),
  );
}

function rewriteVariables(value: unknown, mayBeBare: boolean): unknown {
  const rewrite = (inner: unknown): unknown => rewriteVariables(inner, mayBeBare);
  if (Array.isArray(value)) return value.map(rewrite);
  if (isObject(value)) return Object.fromEntries(Object.entries(value).map(([key, inner]) => [key, rewrite(inner)]));
  if (typeof value !== "string") return value;

  const inOwnForm = (_: string, name: string): string => `\${${name}}`;
  const rewritten = value.replace(BRACED_VARIABLE, inOwnForm);
  return mayBeBare ? rewritten.replace(BARE_VARIABLE, inOwnForm) : rewritten;
}
