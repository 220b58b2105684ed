import type { Rule } from "../../../protocol/config.ts";
import { mapText, say, textIn } from "../../../protocol/phrases/say.ts";
import { atField } from "../../base/config/invalid-input.ts";
import { changesBetween } from "../../base/config/merge.ts";
import { rulesFor } from "../../broker/policy/rules.ts";
import type { Store } from "../../store/store.ts";
import { readTypes } from "../subagents/types.ts";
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
 * denied becomes allowed. A deny rule also stays under the old name, which a folder's or another agent's server may
 * have. A sign-in goes by the address, and stays.
 */
export async function renameServer(parts: McpParts & { store: Store }, renaming: Renaming): Promise<void> {
  const { settings, store } = parts;
  const { from, to } = renaming;
  const [oldPrefix, newPrefix] = [prefixOf(from), prefixOf(to)];
  const follow = (tool: string): string => followTool(renaming, tool);
  const followAll = <One extends Rule>(rules: One[]): One[] =>
    rules.map((rule) => (rule.decision === "deny" ? rule : { ...rule, tool: follow(rule.tool) }));

  await checkOtherFiles(parts, renaming);
  const subagents = store.conversations.list({ withSubagents: true }).flatMap(({ id, extra: { parent } }) => {
    const withheld = parent?.withoutTools ?? [];
    const added = missingDenials(renaming, withheld.map(denialOf)).map(({ tool }) => tool.toLowerCase());
    return parent && added.length > 0 ? { id, parent: { ...parent, withoutTools: [...withheld, ...added] } } : [];
  });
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

    const wanted = [...followAll(rules), ...missingDenials(renaming, rules)];
    return [{ path: ["mcpServers", from], rename: to }, ...changesBetween(["rules"], rules, wanted)];
  });

  store.transaction(() => {
    // What an earlier server of the new name was granted is not for this one.
    const stale = grants.filter(({ tool }) => startsWith(tool, newPrefix) && !startsWith(tool, oldPrefix));
    for (const { id } of stale) store.grants.delete(id);
    for (const grant of grants.filter(({ tool, renamed }) => renamed !== tool)) {
      const rename = (text: string): string => text.replace(grant.tool, grant.renamed);
      store.grants.change(grant.id, rename(grant.key), mapText(textIn(grant, "allows"), rename));
    }
    for (const { id, parent } of subagents) {
      store.append({ conversationId: id }, { type: "conversation.changed", extra: { parent } });
    }
    for (const { id, allow } of schedules) {
      const schedule = store.schedules.get(id);
      if (schedule?.allow?.length) store.schedules.save({ ...schedule, allow });
    }
  });
  store.feed.announce("schedules");
}

/** Belay does not edit a folder's rules or a subagent's definition, so those must deny the new name already. */
async function checkOtherFiles({ home, trust }: McpParts, renaming: Renaming): Promise<void> {
  const folders = trust.list();
  for (const { folder } of folders) {
    const [missing] = missingDenials(renaming, trust.denials([folder]));
    if (missing) throw badEntry(say("mcp.folderRule", { folder }), say("mcp.denyFirst", { tool: missing.tool }));
  }

  for (const folder of [undefined, ...folders.filter(({ trusted }) => trusted).map(({ folder }) => folder)]) {
    for (const { name, path = name, withoutTools = [] } of (await readTypes(home, trust, folder)).types) {
      const [missing] = missingDenials(renaming, withoutTools.map(denialOf));
      if (missing) throw badEntry(say("mcp.subagentRule", { path }), say("mcp.denyFirst", { tool: missing.tool }));
    }
  }
}

/** The deny rules that must join these, for the server's tools to be denied under their new names too. */
function missingDenials(renaming: Renaming, rules: Rule[]): Rule[] {
  const denials = rules.filter(({ decision }) => decision === "deny");
  const forServer = rulesFor(denials, [prefixOf(renaming.from)], "deny");
  const narrower = denials.filter((rule) => !forServer.includes(rule));

  return denials.flatMap((rule) => {
    const tool = forServer.includes(rule) ? `${prefixOf(renaming.to)}*` : followTool(renaming, rule.tool);
    const isCovered = rulesFor([rule, ...narrower], [tool], "deny").some(({ match }) => !match || match === rule.match);
    return isCovered ? [] : { ...rule, tool };
  });
}

function denialOf(tool: string): Rule {
  return { tool, decision: "deny" };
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
