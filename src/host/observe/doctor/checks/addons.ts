import type { Extensions } from "../../../addons/extensions/extensions.ts";
import type { Mcp } from "../../../addons/mcp/mcp.ts";
import type { Skills } from "../../../addons/skills/skills.ts";
import { count, type Findings } from "../check.ts";

/* What a run in `workspace` would be given: the person's own, and the folder's if it is trusted. */

export async function checkSkills(findings: Findings, skills: Skills, workspace?: string): Promise<string> {
  const items = (await skills.list(workspace)).items.filter(({ state }) => state !== "off");

  for (const { kind, name, state, path, winner, findings: remarks } of items) {
    for (const { level, code, file, line, message: detail } of remarks) {
      const message = `The ${kind} ${name} ${state === "broken" ? "is not loaded" : "has a fault"}: see ${file}:${line}.`;
      const hint = `Mend that line, or switch the ${kind} off in Settings.`;
      findings.add(level, { layer: "skill", code, message, hint }, { detail });
    }
    if (winner) {
      const message = `Two ${kind}s are named ${name}: ${winner} wins over ${path}.`;
      findings.add("warning", { layer: "skill", code: "NAME_CONFLICT", message, hint: "Rename one of them." });
    }
  }
  return summarise(items.filter(({ state }) => state === "on").length, items.length, "loaded");
}

export async function checkExtensions(findings: Findings, extensions: Extensions, workspace?: string): Promise<string> {
  const listing = await extensions.list(workspace);
  const enabled = listing.extensions.filter(({ config }) => config.enabled);

  for (const { name, error, warnings, config } of enabled) {
    for (const detail of warnings) {
      const message = `The extension "${name}" works only in part.`;
      findings.add("warning", { layer: "extension", code: "UNSUPPORTED", message }, { detail });
    }
    if (error) {
      const effect = config.critical ? " It is critical, so nothing that can change something will run." : "";
      const message = `The extension "${name}" does not load.${effect}`;
      findings.add("error", { layer: "extension", code: "LOAD_FAILED", message }, { detail: error });
    }
  }

  for (const { kind, name, winner, loser } of listing.conflicts) {
    const message = `The ${kind} "${name}" of the extension "${loser}" is not used: ${winner ?? "Belay"} has that name.`;
    findings.add("warning", { layer: "extension", code: "CONFLICT", message, hint: "Rename it." });
  }
  return summarise(enabled.filter(({ error }) => !error).length, enabled.length, "loaded");
}

export async function checkMcp(findings: Findings, mcp: Mcp, workspace?: string): Promise<string> {
  const servers = (await mcp.list({ workspace, wait: true })).filter(({ state }) => state !== "off");

  for (const { name, state, error } of servers) {
    const failure = { layer: "tool", code: "MCP_UNAVAILABLE" } as const;
    if (state === "failed") {
      const message = `The MCP server ${name} does not work.`;
      findings.add("error", { ...failure, message, hint: "Mend it, or switch it off in Settings." }, { detail: error });
    } else if (state === "needs_login") {
      const message = `The MCP server ${name} needs you to sign in.`;
      findings.add("warning", { ...failure, message, hint: `Run: belay mcp login ${name}` });
    } else if (state === "starting") {
      const message = `The MCP server ${name} did not start in time.`;
      findings.add("warning", { ...failure, message, hint: 'If it is only slow, raise its "waitSeconds".' });
    }
  }

  const tools = servers.flatMap((server) => server.tools).length;
  return summarise(servers.length - findings.all.length, servers.length, `started, with ${count(tools, "tool")}`);
}

function summarise(working: number, all: number, what: string): string {
  return all === 0 ? "None" : `${working} of ${all} ${what}`;
}
