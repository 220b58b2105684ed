import { validateHeaderName, validateHeaderValue } from "node:http";
import { basename, resolve, sep } from "node:path";
import { z } from "zod";
import { EXPECTED } from "../../../protocol/fields.ts";
import { NamedHost } from "../../../protocol/hosts.ts";
import { english, say } from "../../../protocol/phrases/say.ts";
import { atField } from "../../base/config/invalid-input.ts";
import { explainIssues } from "../../base/config/mistakes.ts";
import { SCRIPT } from "../../base/paths.ts";
import { badEntry, type RawEntry, translate } from "./dialects.ts";
import type { McpParts } from "./mcp.ts";
import { noteValue, type Secrets, secretsIn } from "./secrets.ts";

const WAIT_SECONDS = 10;
const INSTALL_WAIT_SECONDS = 120;
/** These download or build what they run, which takes long the first time. */
const INSTALLER =
  /(?:^|[\s/\\])(?:npx|bunx|pnpx|uvx|pipx|dnx|jbang|dlx|npm exec|bun x|(?:uv|deno|go|cargo|docker|podman) (?:.* )?run)(?:\.cmd|\.exe)?(?:\s|$)/;

export const MAX_MESSAGE_MEGABYTES = 32;

const Scalar = z.union([z.string(), z.number(), z.boolean()], EXPECTED.quoted);
const Seconds = z.number().positive().max(86_400);

export const Entry = z.strictObject({
  type: z.string().optional().describe("`stdio`, `http` or the older `sse`. Default: Found out by Belay"),
  command: z.string().trim().min(1).optional().describe("The program of a local server. An entry has this or `url`"),
  args: z.array(Scalar).default([]).describe("The program's arguments"),
  env: z.record(z.string(), Scalar).default({}).describe("The program's variables"),
  cwd: z
    .string()
    .optional()
    .describe("Where the program starts. Default: Its own home folder, or the workspace that brings it"),
  read: z.array(z.string().min(1)).default([]).describe("More paths that a local server may read"),
  write: z.array(z.string().min(1)).default([]).describe("More paths that it may also write"),
  hosts: z.array(NamedHost).default([]).describe("Hosts that it may reach"),
  network: z.boolean().default(false).describe("Whether it may reach every public host"),
  sandbox: z
    .boolean()
    .default(true)
    .describe("`false` runs it with all your rights. A workspace's server cannot have that"),
  url: z.string().optional().describe("The address of a remote server"),
  headers: z.record(z.string(), Scalar).default({}).describe("Sent with each request to it"),
  oauth: z
    .strictObject({
      clientId: z.string().optional().describe("The client that you registered"),
      clientSecret: z.string().optional().describe("That client's secret"),
      scope: z.string().optional().describe("The scopes to ask for"),
      callbackPort: z
        .int()
        .min(1)
        .max(65_535)
        .optional()
        .describe("The port on this machine that the sign-in returns to"),
    })
    .default({})
    .describe("For a server that does not register clients itself"),
  disabled: z.boolean().optional().describe("`true` switches the server off"),
  enabled: z.boolean().optional().describe("`false` switches it off too"),
  disabledTools: z.array(z.string()).default([]).describe("Tools to leave out, by the server's own names for them"),
  onlyTools: z.array(z.string()).optional().describe("The only tools to offer. Default: All"),
  timeoutSeconds: Seconds.default(120).describe(
    "How long a call may go without an answer or progress. The time stands still while you are asked something",
  ),
  waitSeconds: Seconds.optional().describe(
    "How long a turn waits for the server to start, before it goes on without those tools. Default: 10, or 120 for `npx`, `uvx` and others that install it first",
  ),
});

/** One server of an `mcpServers` block, checked, and with its variables still in it. */
export type Entry = z.infer<typeof Entry> & { kind: "stdio" | "http" | "sse" };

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
  const parsed = Entry.safeParse(translate(raw), { reportInput: true });
  if (!parsed.success) {
    const { message, hint } = explainIssues(Entry, parsed.error.issues);
    throw badEntry(
      say("system.sentence", { what: message }),
      english(hint ?? "").includes("apiKeyEnv") ? say("mcp.keyPlace") : hint,
    );
  }

  const { command, type, url } = parsed.data;
  if (!command === !url) throw badEntry(say("mcp.commandOrUrl", { both: command ? say("mcp.notBoth") : "" }));

  const implied = command ? "stdio" : "http";
  const kind = type === undefined ? implied : KINDS.get(type.toLowerCase().replace(/[-_\s]/g, ""));
  if (!kind) throw badEntry(say("mcp.badType"));
  if ((kind === "stdio") !== Boolean(command))
    throw badEntry(say("mcp.typeNeeds", { key: command ? "url" : "command" }));
  if (/^cmd(?:\.exe)?$/i.test(command ?? "") && process.platform !== "win32") {
    throw badEntry(say("mcp.windowsEntry"));
  }
  return { ...parsed.data, kind };
}

interface Common extends Pick<Entry, "disabledTools" | "onlyTools" | "timeoutSeconds">, Secrets {
  name: string;
  waitSeconds: number;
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
  /** Whether its start may be an installation. */
  installs: boolean;
}

export interface RemoteServer extends Common, Pick<Entry, "oauth"> {
  kind: "http" | "sse";
  url: string;
  headers: Record<string, string>;
}

/** A server as it is started, with variables filled in. It holds keys: never log it or put it in a reply. */
export type ResolvedServer = LocalServer | RemoteServer;

const VARIABLE = /\$\{(?:env:)?([^}]+?)(?::-([^}]*))?\}/g;

export function offersTool({ disabledTools, onlyTools }: ResolvedServer, tool: string): boolean {
  return !disabledTools.includes(tool) && (onlyTools?.includes(tool) ?? true);
}

export interface ServerSource {
  name: string;
  entry: RawEntry;
  /** Set for that folder's own server. */
  workspace?: string;
}

/** `folder` is the workspace that it is wanted for. */
export function resolveServer(source: ServerSource, parts: McpParts, folder: string): ResolvedServer {
  const { name, workspace } = source;
  const { userHome } = parts.home;
  const entry = readEntry(source.entry);
  const places = { userHome, pathSeparator: sep, "/": sep, ...folderVariables(workspace ?? folder) };
  if (!workspace) checkUseOfFolder(entry, parts);
  const hidden: Secrets = { secrets: [], values: [] };

  function keep(label: string, value: string): string {
    hidden.secrets.push(...secretsIn([value]));
    return noteValue(hidden, label, value);
  }

  function fill(value: unknown): string {
    return String(value).replace(VARIABLE, (_, variable: string, fallback?: string) => {
      if (Object.hasOwn(places, variable)) return places[variable as keyof typeof places];
      const found = parts.env[variable] || fallback;
      if (found !== undefined) return keep(variable, found);
      if (/^(?:input|config|command|file):/.test(variable)) {
        throw badEntry(say("mcp.foreignVariable", { variable: `\${${variable}}` }));
      }
      throw badEntry(say("mcp.variableUnset", { variable }), say("mcp.setFirst"));
    });
  }
  const fillPath = (value: unknown): string => fill(value).replace(/^~(?=$|[/\\])/, () => userHome);
  const fillAll = (values: Entry["env"]): Record<string, string> =>
    Object.fromEntries(Object.entries(values).map(([key, value]) => [key, keep(key, fill(value))]));

  const { kind, disabledTools, onlyTools, timeoutSeconds, oauth } = entry;
  const installs = INSTALLER.test([entry.command, ...entry.args].join(" "));
  const { waitSeconds = installs ? INSTALL_WAIT_SECONDS : WAIT_SECONDS } = entry;
  const common = { name, ...hidden, disabledTools, onlyTools, timeoutSeconds, waitSeconds };
  if (kind === "stdio") {
    const cwd = resolve(workspace ?? userHome, fillPath(entry.cwd ?? "."));
    const args = entry.args.map(fillPath);
    hidden.secrets.push(...secretsIn(args));
    const { hosts, network, sandbox } = entry;
    if (workspace && !sandbox) {
      const hint = say("mcp.agentCanChange");
      throw badEntry(say("mcp.mustBeConfined"), hint);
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
      installs,
    };
  }

  const clientId = oauth.clientId && fill(oauth.clientId);
  const clientSecret = oauth.clientSecret && keep("secret", fill(oauth.clientSecret));
  const url = checkUrl(fill(entry.url));
  for (const [key, value] of url.searchParams) keep(key, value);
  const headers = checkHeaders(fillAll(entry.headers));
  return { ...common, kind, url: url.href, headers, oauth: { ...oauth, clientId, clientSecret } };
}

function folderVariables(folder: string): Record<string, string> {
  return { workspaceFolder: folder, workspaceRoot: folder, workspaceFolderBasename: basename(folder) };
}

export function namesFolder(value: unknown): boolean {
  return /\$\{workspace(?:Folder|Root)/.test(JSON.stringify(value) ?? "");
}

/** One of the person's own servers starts in any workspace, trusted or not. */
function checkUseOfFolder(entry: Entry, { sandbox }: McpParts): void {
  if (!namesFolder(entry)) return;
  if (entry.kind !== "stdio" || !entry.sandbox || sandbox.status.kind === "none") {
    throw badEntry(say("mcp.workspaceFolder"));
  }
  if (namesFolder([entry.command, entry.args.filter((arg) => SCRIPT.test(String(arg)))])) {
    throw badEntry(say("mcp.anyWorkspace"));
  }
}

export function checkUrl(text: string): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol)) throw atField("url", badEntry(say("mcp.badUrl")), "address");
  if (url.username || url.password)
    throw atField("url", badEntry(say("mcp.urlHasLogin"), say("mcp.useHeaders")), "noPassword");
  return url;
}

function checkHeaders(headers: Record<string, string>): Record<string, string> {
  const trimmed = Object.entries(headers).map(([name, value]) => [name.trim().toLowerCase(), value.trim()] as const);
  for (const [name, value] of trimmed) {
    try {
      validateHeaderName(name);
      validateHeaderValue(name, value);
    } catch {
      throw badEntry(say("mcp.badHeader", { name: JSON.stringify(name) }));
    }
  }
  return Object.fromEntries(trimmed);
}
