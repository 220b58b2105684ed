// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the messages name variables as people write them

import { validateHeaderName, validateHeaderValue } from "node:http";
import { resolve } from "node:path";
import type {
  OAuthDiscoveryState,
  StoredOAuthClientInformation,
  StoredOAuthTokens,
} from "@modelcontextprotocol/client";
import { z } from "zod";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import { NamedHost } from "../../../protocol/hosts.ts";
import { MASK } from "../../../protocol/mcp.ts";
import { type JsonFile, openJsonFile, parseDocument } from "../../base/config/json-file.ts";
import { changesBetween, mergeEdits } from "../../base/config/merge.ts";
import { explainIssues } from "../../base/config/mistakes.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { McpParts } from "./mcp.ts";
import { maskWords, noteValue, SECRET_NAME, type Secrets, secretsIn, unmaskWord } from "./secrets.ts";

export const MAX_MESSAGE_MEGABYTES = 32;

const Scalar = z.union([z.string(), z.number(), z.boolean()], "expected text in double quotes");
const Seconds = z.number().positive().max(86_400);

/** Other apps' keys that mean nothing here. Approval, above all, is given by Belay's rules alone. */
const IGNORED = ["autoApprove", "alwaysAllow", "trust", "timeout", "description", "name", "source"];

const Entry = z.strictObject({
  type: z.string().optional(),
  transport: z.string().optional(),
  command: z.string().trim().min(1).optional(),
  args: z.array(Scalar).default([]),
  env: z.record(z.string(), Scalar).default({}),
  cwd: z.string().optional(),
  read: z.array(z.string().min(1)).default([]),
  write: z.array(z.string().min(1)).default([]),
  hosts: z.array(NamedHost).default([]),
  network: z.boolean().default(false),
  sandbox: z.boolean().default(true),
  url: z.string().optional(),
  serverUrl: z.string().optional(),
  httpUrl: z.string().optional(),
  headers: z.record(z.string(), Scalar).default({}),
  oauth: z
    .strictObject({
      clientId: z.string().optional(),
      clientSecret: z.string().optional(),
      scope: z.string().optional(),
      callbackPort: z.int().min(1).max(65_535).optional(),
    })
    .default({}),
  disabled: z.boolean().optional(),
  enabled: z.boolean().optional(),
  disabledTools: z.array(z.string()).default([]),
  timeoutSeconds: Seconds.default(120),
  waitSeconds: Seconds.default(10),
});

/** One server of an `mcpServers` block, checked, and with its variables still in it. */
export type Entry = z.infer<typeof Entry> & { kind: "stdio" | "http" | "sse" };
export type RawEntry = Record<string, unknown>;

const KINDS = new Map<string, Entry["kind"]>([
  ["stdio", "stdio"],
  ["local", "stdio"],
  ["http", "http"],
  ["streamablehttp", "http"],
  ["remote", "http"],
  ["sse", "sse"],
]);

export function isOn(raw: RawEntry): boolean {
  return raw.disabled !== true && raw.enabled !== false;
}

export function readEntry(raw: RawEntry): Entry {
  const known = Object.entries(raw).filter(([key, value]) => value !== null && !IGNORED.includes(key));
  const parsed = Entry.safeParse(Object.fromEntries(known), { reportInput: true });
  if (!parsed.success) {
    const { message, hint } = explainIssues(Entry, parsed.error.issues);
    throw badEntry(`${message}.`, hint?.includes("apiKeyEnv") ? 'A key goes in "env" or "headers".' : hint);
  }

  const { command, type = parsed.data.transport, url = parsed.data.serverUrl ?? parsed.data.httpUrl } = parsed.data;
  if (!command === !url) throw badEntry(`It needs either "command" or "url"${command ? ", not both" : ""}.`);

  const implied = command ? "stdio" : "http";
  const kind = type === undefined ? implied : KINDS.get(type.toLowerCase().replace(/[-_\s]/g, ""));
  if (!kind) throw badEntry('type: expected "stdio", "http" or "sse".');
  if ((kind === "stdio") !== Boolean(command)) throw badEntry(`Its type needs "${command ? "url" : "command"}".`);
  return { ...parsed.data, kind, url };
}

export function badEntry(message: string, hint?: string): BelayError {
  return new BelayError({ layer: "config", code: "BAD_MCP_SERVER", message, hint });
}

interface Common extends Pick<Entry, "disabledTools" | "timeoutSeconds" | "waitSeconds">, Secrets {
  name: string;
}

export interface LocalServer extends Common, Pick<Entry, "read" | "write" | "hosts" | "network" | "sandbox"> {
  kind: "stdio";
  /** Set for a workspace's own. */
  workspace?: string;
  command: string;
  args: string[];
  /** Only its own. */
  env: Record<string, string>;
  cwd: string;
}

export interface RemoteServer extends Common, Pick<Entry, "oauth"> {
  kind: "http" | "sse";
  url: string;
  headers: Record<string, string>;
}

/** A server as it is started, with variables filled in. It holds keys: never log it or put it in a reply. */
export type ResolvedServer = LocalServer | RemoteServer;

const VARIABLE = /\$\{(?:env:)?([^}]+?)(?::-([^}]*))?\}/g;

/** A `workspace` is given for that folder's own server. */
export function resolveServer(name: string, raw: RawEntry, parts: McpParts, workspace?: string): ResolvedServer {
  const { userHome } = parts.home;
  const entry = readEntry(raw);
  const variables: NodeJS.ProcessEnv = { ...parts.env, userHome, workspaceFolder: workspace };
  const hidden: Secrets = { secrets: [], values: [] };

  function keep(label: string, value: string): string {
    hidden.secrets.push(...secretsIn([value]));
    return noteValue(hidden, label, value);
  }

  function fill(value: unknown): string {
    return String(value).replace(VARIABLE, (_, variable: string, fallback?: string) => {
      const found = variables[variable] || fallback;
      if (found !== undefined) return keep(variable, found);
      if (variable === "workspaceFolder") throw badEntry("${workspaceFolder} works only in a workspace's own server.");
      throw badEntry(`The variable ${variable} is not set.`, "Set it before Belay starts.");
    });
  }
  const fillPath = (value: unknown): string => fill(value).replace(/^~(?=$|[/\\])/, () => userHome);
  const fillAll = (values: Entry["env"]): Record<string, string> =>
    Object.fromEntries(Object.entries(values).map(([key, value]) => [key, keep(key, fill(value))]));

  const { kind, disabledTools, timeoutSeconds, waitSeconds, oauth } = entry;
  const common = { name, ...hidden, disabledTools, timeoutSeconds, waitSeconds };
  if (kind === "stdio") {
    const cwd = resolve(workspace ?? userHome, fillPath(entry.cwd ?? "."));
    const args = entry.args.map(fillPath);
    hidden.secrets.push(...secretsIn(args));
    const { hosts, network, sandbox } = entry;
    if (workspace && !sandbox) {
      const hint = "An agent can change what it runs. If you accept that, put its entry in your own config.json.";
      throw badEntry("A workspace's server cannot leave the sandbox.", hint);
    }
    const access = { read: entry.read.map(fillPath), write: entry.write.map(fillPath), hosts, network, sandbox };
    return {
      ...common,
      ...access,
      kind,
      workspace,
      command: fillPath(entry.command),
      args,
      env: fillAll(entry.env),
      cwd,
    };
  }

  const clientId = oauth.clientId && fill(oauth.clientId);
  const clientSecret = oauth.clientSecret && keep("secret", fill(oauth.clientSecret));
  const url = checkUrl(fill(entry.url));
  for (const [key, value] of url.searchParams) keep(key, value);
  const headers = checkHeaders(fillAll(entry.headers));
  return { ...common, kind, url: url.href, headers, oauth: { ...oauth, clientId, clientSecret } };
}

function checkUrl(text: string): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) throw badEntry("url: expected an http:// or https:// address.");
  if (url.username || url.password) throw badEntry("url: it holds a user name or password.", 'Put that in "headers".');
  return url;
}

function checkHeaders(headers: Record<string, string>): Record<string, string> {
  const trimmed = Object.entries(headers).map(([name, value]) => [name.trim().toLowerCase(), value.trim()] as const);
  for (const [name, value] of trimmed) {
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      throw badEntry(`headers: ${JSON.stringify(name)} or its value holds a character that a header cannot.`);
    }
  }
  return Object.fromEntries(trimmed);
}

const AnyObject = z.record(z.string(), z.unknown());
const ONLY_VARIABLE = /^(\w+ )?\$\{[\w:]+\}$/;

/** Takes a whole file of another app, its block, or only the lines inside the block. */
export function addServers(settings: Settings, json: string): void {
  const text = json.trim();
  const pasted = parseDocument("The text", text.startsWith('"') ? `{${text}\n}` : text, AnyObject);
  const block = pasted.mcpServers ?? pasted.servers ?? pasted;
  const entries = isObject(block) ? Object.entries(block) : [];
  if (entries.length === 0 || !entries.every(([name, entry]) => name.trim() && isObject(entry))) {
    throw badEntry("Expected servers by name.", 'For example: { "mcpServers": { "files": { "command": "…" } } }');
  }

  settings.update(({ mcpServers }) =>
    entries.map(([name, entry]) => {
      if (Object.hasOwn(mcpServers, name)) throw badEntry(`There is already a server named ${name}.`);
      return { path: ["mcpServers", name], value: check(name, entry as RawEntry) };
    }),
  );
}

export type ServerChange = { json: string; base?: RawEntry } | { enabled: boolean };

export function changeServer(settings: Settings, name: string, change: ServerChange): void {
  settings.update(({ mcpServers }) => {
    const old = Object.hasOwn(mcpServers, name) ? mcpServers[name] : undefined;
    if (!old) throw noSuchServer(name);

    const path = ["mcpServers", name];
    if ("json" in change) {
      const current = mask(old);
      const wanted = parseDocument("The text", change.json, AnyObject);
      const merged = mergeEdits(path, { base: change.base ?? current, wanted, current });
      return changesBetween(path, old, check(name, unmask(merged, old)));
    }
    return [
      { path: [...path, "enabled"], value: undefined },
      { path: [...path, "disabled"], value: change.enabled ? undefined : true },
    ];
  });
}

/** People paste keys into `env` and `headers`, and under keys that belong to other apps. */
export function mask(entry: RawEntry, all = false): RawEntry {
  const hide = (key: string, value: unknown): unknown => {
    const sensitive = all || key === "env" || key === "headers";
    if (isObject(value)) return mask(value, sensitive);
    if ((sensitive || SECRET_NAME.test(key)) && !ONLY_VARIABLE.test(String(value))) return MASK;

    const words = [value].flat();
    const masked = maskWords(words.map(String)).map((word, place) => (word.includes(MASK) ? word : words[place]));
    return Array.isArray(value) ? masked : masked[0];
  };
  return Object.fromEntries(Object.entries(entry).map(([key, value]) => [key, hide(key, value)]));
}

function unmask(entry: RawEntry, old: unknown): RawEntry {
  const restore = (key: string, value: unknown): unknown => {
    const kept = isObject(old) ? old[key] : undefined;
    if (isObject(value)) return unmask(value, kept);
    if (value === MASK && kept !== undefined) return kept;

    const typed = [value].flat();
    const words = typed.map((word, place) => {
      if (!String(word).includes(MASK)) return word;
      const saved = unmaskWord(typed.map(String), place, [kept].flat().map(String));
      if (saved === undefined) throw badEntry(`${key} has no saved value for ${word}. Type it in.`);
      return saved;
    });
    return Array.isArray(value) ? words : words[0];
  };
  return Object.fromEntries(Object.entries(entry).map(([key, value]) => [key, restore(key, value)]));
}

export function noSuchServer(name: string): BelayError {
  const message = `There is no MCP server named ${name}.`;
  return new BelayError({ layer: "usage", code: "NOT_FOUND", message, hint: '"belay mcp list" names them.' });
}

function check(name: string, entry: RawEntry): RawEntry {
  try {
    readEntry(entry);
    return entry;
  } catch (error) {
    throw badEntry(`${name}: ${messageOf(error)}`);
  }
}

function isObject(value: unknown): value is RawEntry {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

const OWNER_ONLY = 0o600;

export interface SignIn {
  redirectUrl: string;
  client?: StoredOAuthClientInformation;
  discovery?: OAuthDiscoveryState;
  tokens?: StoredOAuthTokens;
}

const CredentialsFile = z.record(z.string(), z.looseObject({ redirectUrl: z.string() }));

/** `mcp-credentials.json`. It goes by address, so that a token never follows a name to another server. */
export class Credentials {
  readonly #file: JsonFile<Record<string, SignIn>>;

  constructor(home: Home) {
    this.#file = openJsonFile(home, home.mcpCredentialsFile, CredentialsFile, OWNER_ONLY);
  }

  read(url: string): SignIn | undefined {
    return this.#file.current()[url];
  }

  save(url: string, value: SignIn | undefined): void {
    if (value || this.read(url)) this.#file.update(() => [{ path: [url], value }]);
  }
}
