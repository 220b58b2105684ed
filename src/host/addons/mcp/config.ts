// biome-ignore-all lint/suspicious/noTemplateCurlyInString: the messages name variables as people write them

import { validateHeaderName, validateHeaderValue } from "node:http";
import { resolve } from "node:path";
import { z } from "zod";
import { BelayError } from "../../../protocol/failure.ts";
import { explainIssues } from "../../base/config/mistakes.ts";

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

interface Common extends Pick<Entry, "disabledTools" | "timeoutSeconds" | "waitSeconds"> {
  name: string;
  /** The values in it that must not be shown. */
  secrets: string[];
}

export interface LocalServer extends Common {
  kind: "stdio";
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

interface ServerContext {
  env: NodeJS.ProcessEnv;
  userHome: string;
  /** For a workspace's own server. */
  workspace?: string;
}

const VARIABLE = /\$\{(?:env:)?([^}]+?)(?::-([^}]*))?\}/g;
export const SECRET_NAME: RegExp = /key|token|secret|passw|auth|credential|cookie/i;
/** Anything shorter would also be found in ordinary text. */
const MIN_SECRET_LENGTH = 8;

export function resolveServer(
  name: string,
  raw: RawEntry,
  { env, userHome, workspace }: ServerContext,
): ResolvedServer {
  const entry = readEntry(raw);
  const variables: NodeJS.ProcessEnv = { ...env, userHome, workspaceFolder: workspace };
  const secrets: string[] = [];

  function keep(label: string, value: string): string {
    const secret = SECRET_NAME.test(label) ? value.replace(/^(bearer|basic|token) /i, "").trim() : "";
    if (secret.length >= MIN_SECRET_LENGTH) secrets.push(secret);
    return value;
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
  const common = { name, secrets, disabledTools, timeoutSeconds, waitSeconds };
  if (kind === "stdio") {
    const cwd = resolve(workspace ?? userHome, fillPath(entry.cwd ?? "."));
    const args = entry.args.map(fillPath);
    return { ...common, kind, command: fillPath(entry.command), args, env: fillAll(entry.env), cwd };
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
