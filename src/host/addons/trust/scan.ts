import { createHash } from "node:crypto";
import { basename, join, relative, sep } from "node:path";
import { z } from "zod";
import { Config, type Rule, rulesForTools } from "../../../protocol/config.ts";
import { BelayError, causeOf } from "../../../protocol/failure.ts";
import { EXPECTED } from "../../../protocol/fields.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { english, PhrasedError, say, worded } from "../../../protocol/phrases/say.ts";
import type { TrustOffer } from "../../../protocol/trust.ts";
import { parseDocument } from "../../base/config/json-file.ts";
import type { Home } from "../../base/home.ts";
import { describeRule } from "../../broker/policy/rules.ts";
import { inspect } from "../../sandbox/inspect.ts";
import { toolNames } from "../../tools/registry.ts";
import { withPlainCommand } from "../mcp/dialects.ts";
import { findSkills, findTemplates, SKILL_FOLDERS, TEMPLATE_FOLDERS } from "../skills/discover.ts";
import { findDefinitions, SUBAGENT_FOLDERS } from "../subagents/discover.ts";
import { ALL_AGENT_SETTINGS } from "./agent-files.ts";
import { ConfinedReader } from "./confined-reader.ts";
import { readServerCode, wordsOf } from "./server-code.ts";

const MAX_ENTRIES = 5000;
const MAX_CODE_BYTES = 50 * 2 ** 20;

/** Files by their paths from the workspace. The same bytes are hashed and copied, so nothing can come between. */
export type Code = Map<string, Buffer>;

const EXTENSION_FOLDERS = [join(".belay", "extensions"), join(".pi", "extensions")];
const PLACES = [...EXTENSION_FOLDERS, ...SKILL_FOLDERS, ...TEMPLATE_FOLDERS, ...SUBAGENT_FOLDERS, ".mcp.json"];
const TOP_PLACES = [...new Set(PLACES.map((place) => place.split(sep)[0] as string))];

const { mcpServers, $schema } = Config.shape;
const McpFile = z
  .looseObject({ mcpServers: mcpServers.unwrap().optional() })
  .refine((file) => file.mcpServers || Object.keys(file).every((key) => key === "$schema"), EXPECTED.servers);
const WorkspaceConfig = z.looseObject({ $schema, mcpServers, rules: rulesForTools(toolNames()) });

type Server = TrustOffer["servers"][number];

/** One reading of all that a workspace brings. */
export interface WorkspaceScan {
  shown: Omit<TrustOffer, "folder" | "state" | "fingerprint" | "changed">;
  /** A hash of each executable part, by its name. Trust holds for as long as these do. */
  parts: Record<string, string>;
  /** The same for other agents' settings. A change to one of these concerns only such an agent. */
  agentSettings: Record<string, string>;
  code: Code;
  extensionPlaces: string[];
  mcpServers: Config["mcpServers"];
  rules: Rule[];
}

/** A quick look, for a folder that nobody has been asked about. Most have none of these. */
export function bringsAnything(workspace: string): boolean {
  return TOP_PLACES.some((name) => inspect(join(workspace, name)));
}

export async function scanWorkspace(home: Home, workspace: string): Promise<WorkspaceScan> {
  const reader = new ConfinedReader(home, { workspace });
  const problems: Text[] = [];
  const parts: WorkspaceScan["parts"] = {};

  async function attempt<Result>(name: Text, read: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await read();
    } catch (error) {
      problems.push(
        error instanceof BelayError ? causeOf(error) : say("trust.unusable", { name, cause: causeOf(error) }),
      );
      parts[english(name)] = "unusable";
      return undefined;
    }
  }

  function readSettings<Value>(name: string, schema: z.ZodType<Value>): Promise<Value | undefined> {
    return attempt(name, async () => {
      const file = await reader.find(join(workspace, name));
      return file && parseDocument(name, await reader.readText(file), schema);
    });
  }

  const code: Code = new Map();
  const extensionPlaces: string[] = [];
  const hashes = new Map<string, string[]>();
  for (const place of EXTENSION_FOLDERS) {
    const files = await attempt(place, () => readCode(reader, workspace, place));
    if (files?.size) extensionPlaces.push(place);

    for (const [name, content] of files ?? []) {
      code.set(name, content);
      const extension = name.split(sep).slice(0, 3).join(sep);
      hashes.set(extension, [...(hashes.get(extension) ?? []), name, hash(content)]);
    }
  }
  for (const [extension, files] of hashes) parts[extension] = hash(JSON.stringify(files));

  const common = await readSettings(".mcp.json", McpFile);
  const config = (await readSettings(join(".belay", "config.json"), WorkspaceConfig)) ?? WorkspaceConfig.parse({});
  const servers = { ...common?.mcpServers, ...config.mcpServers };
  for (const [name, server] of Object.entries(servers)) {
    parts[`MCP server ${name}`] = hash(JSON.stringify(server));

    const files = await attempt(say("trust.serverCode", { name }), () => readServerCode(reader, server, workspace));
    for (const [path, content] of files?.code ?? []) parts[relative(workspace, path)] = hash(content);
    if (files?.packages) parts[`what the MCP server ${name} is built on`] = files.packages;
    // It could not be compared, so it must not run.
    if (!files) delete servers[name];
  }

  const agentSettings: WorkspaceScan["agentSettings"] = {};
  for (const name of ALL_AGENT_SETTINGS) {
    const digest = await hashSettings(reader, workspace, name);
    if (digest) agentSettings[name] = digest;
  }
  // Another agent would start such a server, which is not among those shown.
  if (Object.keys(common?.mcpServers ?? {}).some((name) => Object.hasOwn(config.mcpServers, name))) {
    agentSettings[".mcp.json"] = hash(JSON.stringify(common));
  }

  const denials = config.rules.filter(({ decision }) => decision === "deny");
  if (denials.length > 0) parts["deny rules"] = hash(JSON.stringify(denials));

  async function list(places: string[], find: typeof findSkills): Promise<string[]> {
    const found = (await Promise.all(places.map((place) => find(reader, join(workspace, place))))).flat();
    return found.map(({ path }) => relative(workspace, path));
  }

  const shown = worded({
    extensions: [...hashes.keys()],
    servers: await Promise.all(Object.entries(servers).map(([name, server]) => describeServer(name, server))),
    skills: await list(SKILL_FOLDERS, findSkills),
    templates: await list(TEMPLATE_FOLDERS, findTemplates),
    subagents: await list(SUBAGENT_FOLDERS, findDefinitions),
    agentSettings: Object.keys(agentSettings),
    rules: denials.map(describeRule),
    ignored: [
      ...config.rules.filter(({ decision }) => decision !== "deny").map(describeRule),
      ...Object.keys(config).filter((key) => !Object.hasOwn(WorkspaceConfig.shape, key)),
    ],
    problems,
  });
  return { shown, parts, agentSettings, code, extensionPlaces, mcpServers: servers, rules: denials };
}

/** What cannot be read, such as a link out of the workspace, cannot be trusted either. */
export const UNREADABLE = "unreadable";

async function hashSettings(reader: ConfinedReader, workspace: string, name: string): Promise<string | undefined> {
  try {
    const entry = await reader.find(join(workspace, name));
    if (!entry) return undefined;
    if (!entry.isFolder) return hash(await reader.read(entry, MAX_CODE_BYTES));

    const files = [...(await readCode(reader, workspace, name))];
    return hash(JSON.stringify(files.map(([file, content]) => [file, hash(content)])));
  } catch {
    return UNREADABLE;
  }
}

async function describeServer(name: string, entry: Record<string, unknown>): Promise<Server> {
  const server = withPlainCommand(entry);
  const { readEntry } = await import("../mcp/config.ts");
  const words = wordsOf(server).map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word)));
  const told = words.length > 0 ? ["command", "args"] : ["url"];
  const details: Text[] = Object.entries(server)
    .map(([key, value]) => [key, JSON.stringify(value)] as const)
    .filter(([key, value]) => !told.includes(key) && !["{}", "[]", undefined].includes(value))
    .map(([key, value]) => `${key}: ${value}`);
  try {
    readEntry(server);
  } catch (error) {
    details.push(say("trust.cannotStart", { cause: causeOf(error) }));
  }
  return worded({ name, command: words.join(" ") || String(server.url ?? ""), details });
}

export function hash(content: string | Buffer): string {
  return createHash("sha256").update(content).digest("hex");
}

/** All of a folder or, by throwing, none of it. A link is read as what it leads to. */
async function readCode(reader: ConfinedReader, workspace: string, place: string): Promise<Code> {
  const code: Code = new Map();
  let entries = 0;
  let bytes = 0;

  async function visit(path: string): Promise<void> {
    if (++entries > MAX_ENTRIES) throw new PhrasedError(say("trust.tooManyEntries", { limit: MAX_ENTRIES }));

    const name = relative(workspace, path);
    const blame = (error: unknown): never => {
      throw new PhrasedError(say("system.about", { subject: name, what: causeOf(error) }));
    };
    const entry = await reader.find(path).catch(blame);
    if (!entry) return;

    if (entry.isFolder) {
      for (const child of reader.list(entry)) if (!/^\.(git|DS_Store)$/.test(basename(child))) await visit(child);
      return;
    }

    const content = await reader.read(entry, MAX_CODE_BYTES).catch(blame);
    bytes += content.length;
    if (bytes > MAX_CODE_BYTES) throw new PhrasedError(say("trust.tooManyBytes", { limit: MAX_CODE_BYTES / 2 ** 20 }));
    if (name !== place) code.set(name, content);
  }

  await visit(join(workspace, place));
  return code;
}
