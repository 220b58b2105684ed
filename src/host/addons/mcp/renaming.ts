import type { Rule } from "../../../protocol/config.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { atField } from "../../base/config/invalid-input.ts";
import { changesBetween } from "../../base/config/merge.ts";
import { rulesFor } from "../../broker/policy/rules.ts";
import type { Store } from "../../store/store.ts";
import { badEntry } from "./dialects.ts";
import { checkName } from "./editing.ts";
import type { McpParts } from "./mcp.ts";
import { mayBeShortened, nameTools, prefixOf } from "./names.ts";

interface Renaming {
  from: string;
  to: string;
  /** As the server itself names them. Empty while it is not running. */
  tools: string[];
}

/**
 * A server's name is part of its tools' names, so the rules and grants for those go with it, and nothing that was
 * denied becomes allowed. A sign-in goes by the address, and stays.
 */
export function renameServer({ settings, store, trust }: McpParts & { store: Store }, renaming: Renaming): void {
  const { from, to } = renaming;
  const [oldPrefix, newPrefix] = [prefixOf(from), prefixOf(to)];
  const follow = (tool: string): string => followTool(renaming, tool);
  const followAll = <One extends Rule>(rules: One[]): One[] =>
    rules.map((rule) => ({ ...rule, tool: follow(rule.tool) }));

  /** The deny rules for the server or some of its tools that a new name would slip out of. */
  function outrun(rules: Rule[]): Rule[] {
    const covering = rulesFor(rules, [oldPrefix], "deny");
    return covering.filter((rule) => rulesFor([rule], [newPrefix], "deny").length === 0);
  }

  for (const { folder } of trust.list()) {
    const denials = trust.denials([folder]);
    if (outrun(denials).length > 0 || denials.some(({ tool }) => follow(tool) !== tool)) {
      throw badEntry(say("mcp.folderRule", { folder }), say("mcp.changeThatFirst"));
    }
  }

  const schedules = store.schedules
    .list()
    .map((schedule) => ({ id: schedule.id, allow: followAll(schedule.allow ?? []) }));
  const grants = store.grants.list().flatMap((grant) => {
    const [, tool] = /^mcp (\S+)/.exec(grant.key) ?? [];
    return tool ? { ...grant, tool, renamed: follow(tool) } : [];
  });

  settings.update(({ mcpServers, rules }) => {
    checkName(
      to,
      Object.keys(mcpServers).filter((name) => name !== from),
    );

    const followed = followAll(rules);
    const added = outrun(followed).map((rule) => ({ ...rule, tool: `${newPrefix}*` }));
    return [{ path: ["mcpServers", from], rename: to }, ...changesBetween(["rules"], rules, [...followed, ...added])];
  });

  store.transaction(() => {
    // What an earlier server of the new name was granted is not for this one.
    const stale = grants.filter(({ tool }) => startsWith(tool, newPrefix) && !startsWith(tool, oldPrefix));
    for (const { id } of stale) store.grants.delete(id);
    for (const { id, key, allows, tool, renamed } of grants) {
      if (renamed !== tool) store.grants.change(id, key.replace(tool, renamed), allows.replace(tool, renamed));
    }
    for (const { id, allow } of schedules) {
      const schedule = store.schedules.get(id);
      if (schedule?.allow?.length) store.schedules.save({ ...schedule, allow });
    }
  });
  store.feed.announce("schedules");
}

/** The name of a tool, or a rule's pattern for several, after the renaming. Another server's stays as it is. */
function followTool({ from, to, tools }: Renaming, tool: string): string {
  const [oldPrefix, newPrefix] = [prefixOf(from), prefixOf(to)];
  if (!startsWith(tool, oldPrefix)) return tool;

  const rest = tool.slice(oldPrefix.length);
  const [own] = [...nameTools(from, tools)].find(([, name]) => name.toLowerCase() === tool.toLowerCase()) ?? [];
  if (own !== undefined) return nameTools(to, tools).get(own) as string;

  // A long name is cut to fit, so what it becomes depends on the part that is not seen.
  if (oldPrefix.length !== newPrefix.length && [oldPrefix, newPrefix].some((prefix) => mayBeShortened(prefix + rest))) {
    const hint = say("mcp.switchOnFirst");
    throw atField("name", badEntry(say("mcp.unknownNewName", { tool: tool }), hint));
  }
  return newPrefix + rest;
}

function startsWith(tool: string, prefix: string): boolean {
  return tool.toLowerCase().startsWith(prefix.toLowerCase());
}
