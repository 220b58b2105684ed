import { basename, dirname } from "node:path";
import { z } from "zod";
import type { Conflict, ExtensionInfo, Flags } from "../../../protocol/extensions.ts";
import type { Phrase, Text } from "../../../protocol/phrases/fill.ts";
import { english, say, textIn, textsIn, worded } from "../../../protocol/phrases/say.ts";
import type { Loaded } from "../../../protocol/pipe/extensions.ts";
import { Cost, ModelConfig, RouteConfig, RouteId } from "../../../protocol/route-config.ts";
import { listIssues } from "../../base/config/mistakes.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { RunHandle } from "../../run/handle.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { OWN_COMMANDS } from "../skills/discover.ts";
import { findDrawing } from "./discover.ts";
import type { Installed } from "./installed.ts";
import { knownPackage } from "./known-packages.ts";

const UNSUPPORTED = {
  hook: "extensions.hookNotCalled",
  route: "extensions.ownStreaming",
  model: "extensions.virtualModel",
  server: "extensions.serverNotStarted",
} as const;
const UNSEEN = say("extensions.drawsOnTerminal");

/** A changed file makes a new `Installed`. */
const drawings = new WeakMap<Installed, ReturnType<typeof findDrawing>>();

export interface OwnNames {
  isTool(name: string): boolean;
  isRoute(name: string): boolean;
}

export interface Summary {
  extensions: ExtensionInfo[];
  conflicts: Conflict[];
  routes: Record<string, RouteConfig>;
}

/** Settles who has each name: Belay, or else the first extension that asks for it. */
export function summarise(installed: Installed[], report: Loaded[], own: OwnNames): Summary {
  const conflicts: Conflict[] = [];
  const routes = new Map<string, RouteConfig>();
  const owners = new Map<string, string>();

  const extensions = installed.map((extension): ExtensionInfo => {
    const { key, name, source, path, version, config, skills = [], prompts = [] } = extension;
    const loaded = report.find((candidate) => candidate.key === key);
    const warnings: Text[] = loaded?.unsupported.map(({ kind, name }) => say(UNSUPPORTED[kind], { name })) ?? [];
    const { limit } = knownPackage(extension.packageName);
    if (limit && loaded && !loaded.error) warnings.push(limit);

    function wins(kind: Conflict["kind"], name: string, isOwn = false): boolean {
      const winner = isOwn ? null : (owners.get(`${kind} ${name}`) ?? key);
      if (winner === key) owners.set(`${kind} ${name}`, key);
      else conflicts.push({ kind, name, winner, loser: key });
      return winner === key;
    }

    const routeNames: string[] = [];
    for (const declared of loaded?.routes ?? []) {
      if (!wins("route", declared.name, own.isRoute(declared.name))) continue;

      const route = toRoute(extension, declared);
      if ("code" in route) {
        warnings.push(route);
      } else {
        routes.set(declared.name, route);
        routeNames.push(declared.name);
      }
    }

    const isOwn = source === "home" && config.enabled;
    const info = {
      ...{ key, name, source, path, version, config, warnings, routes: routeNames },
      skills: isOwn ? skills.map((file) => basename(dirname(file))) : [],
      templates: isOwn ? prompts.map((file) => basename(file, ".md")) : [],
      error: config.enabled ? (extension.error ?? explain(loaded?.error)) : undefined,
      hooks: [...new Set(loaded?.hooks)],
      tools: loaded?.tools.filter((tool) => wins("tool", tool, own.isTool(tool))) ?? [],
      commands: loaded?.commands.filter(({ name }) => wins("command", name, OWN_COMMANDS.has(name))) ?? [],
      flags: loaded?.flags.filter(({ name }) => wins("flag", name)) ?? [],
    };
    if (loaded && !info.error && livesOnScreen(extension, info)) warnings.push(UNSEEN);
    const shown = worded(info);
    const hasLostName = conflicts.some(({ loser }) => loser === key);
    return { ...shown, state: stateOf(shown, hasLostName) };
  });

  return { extensions, conflicts, routes: Object.fromEntries(routes) };
}

/** Drawing is what it is for, as far as can be told without running it. */
function livesOnScreen(extension: Installed, { tools, commands }: Pick<ExtensionInfo, "tools" | "commands">): boolean {
  if (tools.length > 0) return false;

  if (!drawings.has(extension))
    drawings.set(
      extension,
      attempt(() => findDrawing(extension)),
    );
  const drawing = drawings.get(extension);
  return drawing === "screen" || (drawing === "status" && commands.length === 0);
}

function stateOf(info: Omit<ExtensionInfo, "state">, hasLostName: boolean): ExtensionInfo["state"] {
  const { config, error, warnings, tools, commands, hooks, routes, skills, templates } = info;
  if (!config.enabled) return "off";
  if (error) return "broken";
  if ([tools, commands, hooks, routes, skills, templates].every(({ length }) => length === 0)) return "idle";
  return warnings.length > 0 || hasLostName ? "partial" : "on";
}

function explain(error: Text | undefined): Text | undefined {
  const [, name] = /^Cannot find (?:module|package) '([^./][^']*)'/.exec(english(error ?? "")) ?? [];
  return name ? say("extensions.needsPackage", { name }) : error;
}

/** The part of Pi's provider configuration that a route has a place for. */
const Provider = RouteConfig.pick({ api: true, baseUrl: true })
  .required({ baseUrl: true })
  .extend({
    apiKey: z.string().default(""),
    models: z.array(ModelConfig.extend({ cost: Cost.strip().optional() }).strip()).min(1),
  })
  .strip();

/** Returns why not, for a route that cannot be used. The host would send a key wherever the route says, so it needs a grant. */
function toRoute(
  { source, config }: Installed,
  { name, config: declared }: Loaded["routes"][number],
): RouteConfig | Phrase {
  if (source !== "home") return say("extensions.routeNotOffered", { name });

  const { data, error } = z.object({ name: RouteId, provider: Provider }).safeParse({ name, provider: declared });
  if (error) return say("extensions.badRoute", { name, issues: listIssues(error) });

  const { apiKey, ...route } = data.provider;
  const apiKeyEnv = /^\$\{?(\w+)\}?$/.exec(apiKey)?.[1];
  if (!apiKeyEnv) return route;
  if (config.keys.includes(apiKeyEnv)) return { ...route, accounts: [{ apiKeyEnv }] };
  return say("extensions.routeNeedsKey", { name, apiKeyEnv, baseUrl: route.baseUrl });
}

/** Tells the conversation what is wrong with its extensions. If a critical one has failed, returns why no change may run. */
export function diagnose(run: RunHandle, { extensions, conflicts }: Summary, typedFlags: Flags): Text | undefined {
  let blocked: Text | undefined;
  const warn = (code: string, message: Text, hint?: Text): void =>
    run.warn({ layer: "extension", code, message, hint });
  const nameOf = (key: string): string => `"${extensions.find((extension) => extension.key === key)?.name}"`;

  for (const extension of extensions) {
    const { name, config } = extension;
    const error = textIn(extension, "error");
    for (const warning of textsIn(extension, "warnings"))
      warn("UNSUPPORTED", say("extensions.partlyWorks", { name, warning }));
    if (!error) continue;

    const hint = say("extensions.blocksChanges");
    warn("LOAD_FAILED", say("extensions.notLoaded", { name, error }), config.critical ? hint : undefined);
    if (config.critical) blocked = say("extensions.criticalNotLoaded", { name, hint });
  }

  for (const { kind, name, winner, loser } of conflicts) {
    const used = winner === null ? say("system.belaysOwn") : say("extensions.thatOf", { winner: nameOf(winner) });
    warn("CONFLICT", say("extensions.nameTaken", { kind: say(`system.${kind}`), name, loser: nameOf(loser), used }));
  }

  for (const flag of Object.keys(typedFlags)) {
    const known = extensions.some(({ flags }) => flags.some(({ name }) => name === flag));
    if (!known) warn("UNKNOWN_FLAG", say("extensions.noFlag", { flag }));
  }
  return blocked;
}

/** A message is expanded before an extension sees it, so a template takes the name of a command, unless it yields. */
export function diagnoseCommands({ run, resources }: RunBroker, { extensions }: Summary): void {
  const templates = resources.commands.filter(({ kind, yields }) => kind === "template" && !yields);

  for (const extension of extensions) {
    for (const { name } of extension.commands) {
      if (!templates.some((template) => template.name.toLowerCase() === name.toLowerCase())) continue;

      const message = say("extensions.templateWins", { name, extension: extension.name });
      run.warn({ layer: "extension", code: "CONFLICT", message });
    }
  }
}
