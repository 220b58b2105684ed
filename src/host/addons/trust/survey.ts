import { join, relative, resolve, sep } from "node:path";
import { z } from "zod";
import { Config, type Rule } from "../../../protocol/config.ts";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import type { TrustOffer } from "../../../protocol/trust.ts";
import { parseDocument } from "../../base/config/json-file.ts";
import type { Home } from "../../base/home.ts";
import { describeRule } from "../../broker/policy/rules.ts";
import { readEntry } from "../mcp/entry.ts";
import { type Found, findSkills, findTemplates } from "../skills/discover.ts";
import { SKILL_PLACES, TEMPLATE_PLACES } from "../skills/places.ts";
import { type Code, hash, MAX_CODE_BYTES, readCode } from "./code.ts";
import { Reach } from "./reach.ts";

const EXTENSION_PLACES = [join(".belay", "extensions"), join(".pi", "extensions")];
const SCRIPT = /\.([cm]?[jt]s|py|rb|php|pl|sh|bash|ps1|bat|cmd|jar)$/i;

const { mcpServers, rules, $schema } = Config.shape;
const McpFile = z
  .looseObject({ mcpServers: mcpServers.unwrap().optional() })
  .refine(
    (file) => file.mcpServers || Object.keys(file).every((key) => key === "$schema"),
    'expected the servers inside "mcpServers"',
  );
const WorkspaceConfig = z.looseObject({ $schema, mcpServers, rules });

type Server = TrustOffer["servers"][number];

/** One reading of all that a workspace brings. */
export interface Survey {
  shown: Omit<TrustOffer, "folder" | "state" | "fingerprint" | "changed">;
  /** A hash of each executable part, by its name. Trust holds for as long as these do. */
  parts: Record<string, string>;
  code: Code;
  extensionPlaces: string[];
  mcpServers: Config["mcpServers"];
  rules: Rule[];
}

export async function surveyWorkspace(home: Home, workspace: string): Promise<Survey> {
  const reach = Reach.ofWorkspace(home, workspace);
  const problems: string[] = [];
  const parts: Survey["parts"] = {};

  async function attempt<Result>(name: string, read: () => Promise<Result>): Promise<Result | undefined> {
    try {
      return await read();
    } catch (error) {
      problems.push(error instanceof BelayError ? error.message : `${name} cannot be used: ${messageOf(error)}.`);
      parts[name] = "unusable";
      return undefined;
    }
  }

  function readSettings<Value>(name: string, schema: z.ZodType<Value>): Promise<Value | undefined> {
    return attempt(name, async () => {
      const file = await reach.find(join(workspace, name));
      return file && parseDocument(name, await reach.readText(file), schema);
    });
  }

  const code: Code = new Map();
  const extensionPlaces: string[] = [];
  const hashes = new Map<string, string[]>();
  for (const place of EXTENSION_PLACES) {
    const files = await attempt(place, () => readCode(reach, workspace, place));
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

    for (const path of namedPrograms(server, workspace)) {
      const file = await reach.find(path).catch(() => undefined);
      if (!file || file.isFolder) continue;
      const script = relative(workspace, path);
      await attempt(script, async () => {
        parts[script] = hash(await reach.read(file, MAX_CODE_BYTES));
      });
    }
  }

  const denials = config.rules.filter(({ decision }) => decision === "deny");
  if (denials.length > 0) parts["deny rules"] = hash(JSON.stringify(denials));

  async function list(places: string[], find: (reach: Reach, root: string) => Promise<Found[]>): Promise<string[]> {
    const found = (await Promise.all(places.map((place) => find(reach, join(workspace, place))))).flat();
    return found.map(({ path }) => relative(workspace, path));
  }

  const shown = {
    extensions: [...hashes.keys()],
    servers: Object.entries(servers).map(([name, server]) => describeServer(name, server)),
    skills: await list(SKILL_PLACES, findSkills),
    templates: await list(TEMPLATE_PLACES, findTemplates),
    rules: denials.map(describeRule),
    ignored: [
      ...config.rules.filter(({ decision }) => decision !== "deny").map(describeRule),
      ...Object.keys(config).filter((key) => !Object.hasOwn(WorkspaceConfig.shape, key)),
    ],
    problems,
  };
  return { shown, parts, code, extensionPlaces, mcpServers: servers, rules: denials };
}

function wordsOf({ command, args }: Record<string, unknown>): string[] {
  return command === undefined ? [] : [command, args ?? []].flat().map(String);
}

/** The command, and the scripts among its arguments. A data file is left out, since it changes with use. */
function namedPrograms(server: Record<string, unknown>, workspace: string): string[] {
  // A variable at the start of a path may stand for the workspace.
  const fill = (path: string): string => path.replace(/^\$\{[^}]*\}(?=\/|$)/, () => workspace);
  const base = resolve(workspace, fill(typeof server.cwd === "string" ? server.cwd : "."));

  const words = wordsOf(server);
  const scripts = words.flatMap((word) => [word, ...word.split(/[\s=;&|"']+/)]).filter((word) => SCRIPT.test(word));
  return [...new Set([...words.slice(0, 1), ...scripts])].map((word) => resolve(base, fill(word)));
}

function describeServer(name: string, server: Record<string, unknown>): Server {
  const words = wordsOf(server).map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : JSON.stringify(word)));
  const told = words.length > 0 ? ["command", "args"] : ["url"];
  const details = Object.entries(server)
    .map(([key, value]) => [key, JSON.stringify(value)] as const)
    .filter(([key, value]) => !told.includes(key) && !["{}", "[]", undefined].includes(value))
    .map(([key, value]) => `${key}: ${value}`);
  try {
    readEntry(server);
  } catch (error) {
    details.push(`It cannot start. ${messageOf(error)}`);
  }
  return { name, command: words.join(" ") || String(server.url ?? ""), details };
}
