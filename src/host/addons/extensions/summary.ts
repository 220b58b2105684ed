import type { Conflict, ExtensionInfo } from "../../../protocol/extensions.ts";
import type { Loaded } from "../../../protocol/pipe/extensions.ts";
import type { RouteConfig } from "../../../protocol/route-config.ts";
import { OWN_COMMANDS } from "../skills/discover.ts";
import type { Member } from "./members.ts";
import { toRoute } from "./routes.ts";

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
export function summarise(members: Member[], report: Loaded[], own: OwnNames): Summary {
  const conflicts: Conflict[] = [];
  const routes = new Map<string, RouteConfig>();
  const owners = new Map<string, string>();

  const extensions = members.map((member): ExtensionInfo => {
    const { key, name, source, path, config } = member;
    const loaded = report.find((candidate) => candidate.key === key);
    const warnings = [...(loaded?.warnings ?? [])];

    function wins(kind: Conflict["kind"], name: string, isOwn = false): boolean {
      const winner = isOwn ? null : (owners.get(`${kind} ${name}`) ?? key);
      if (winner === key) owners.set(`${kind} ${name}`, key);
      else conflicts.push({ kind, name, winner, loser: key });
      return winner === key;
    }

    const routeNames: string[] = [];
    for (const declared of loaded?.routes ?? []) {
      if (!wins("route", declared.name, own.isRoute(declared.name))) continue;

      const route = toRoute(member, declared);
      if (typeof route === "string") {
        warnings.push(route);
      } else {
        routes.set(declared.name, route);
        routeNames.push(declared.name);
      }
    }

    return {
      ...{ key, name, source, path, config, warnings, routes: routeNames },
      error: config.enabled ? (member.error ?? explain(loaded?.error)) : undefined,
      hooks: loaded?.hooks ?? [],
      tools: loaded?.tools.filter((tool) => wins("tool", tool, own.isTool(tool))) ?? [],
      commands: loaded?.commands.filter(({ name }) => wins("command", name, OWN_COMMANDS.has(name))) ?? [],
      flags: loaded?.flags.filter(({ name }) => wins("flag", name)) ?? [],
    };
  });

  return { extensions, conflicts, routes: Object.fromEntries(routes) };
}

function explain(error: string | undefined): string | undefined {
  const [, name] = /^Cannot find (?:module|package) '([^./][^']*)'/.exec(error ?? "") ?? [];
  return name ? `It needs the package ${name}. Install that in the extension's own folder, then reload.` : error;
}
