import { toFailure } from "../../../protocol/failure.ts";
import { Mcp } from "../../addons/mcp/mcp.ts";
import { Skills } from "../../addons/skills/skills.ts";
import { listAgents, missingFailure } from "../../agents/acp/agents.ts";
import { findAionrs, missingAionrs } from "../../agents/aionrs/driver.ts";
import { createModels } from "../../models/create.ts";
import { count, type Report, type Subject } from "./check.ts";

export function checkConfig(_: Report, { settings }: Subject): string {
  return `Valid, with ${count(settings.current().rules.length, "rule")}`;
}

/** An agent that the person never asked for may well be absent. None is started, since that can begin a sign-in. */
export function checkAgents(report: Report, { home, env, settings }: Subject): string {
  const found = ["builtin"];

  if (findAionrs(env, home.userHome)) found.push("aionrs");
  else if (env.AION_CLI_PATH) report("error", missingAionrs(env));

  for (const agent of listAgents({ home, env, settings })) {
    if (agent.program) found.push(agent.id);
    else report("error", missingFailure(agent));
  }

  for (const [name, { agent }] of Object.entries(settings.current().assistants)) {
    if (!agent || found.includes(agent)) continue;
    const message = `The assistant "${name}" needs the agent "${agent}", which is not installed.`;
    report("warning", { layer: "config", code: "AGENT_MISSING", message, hint: "Install it, or pick another." });
  }
  return `Found ${found.join(", ")}`;
}

/** No model is asked anything. A gateway is asked for its catalogue, as it is when Belay starts. */
export async function checkRoutes(report: Report, subject: Subject): Promise<string> {
  const config = subject.settings.current();
  const models = createModels({ ...subject, declared: subject.extensions.routes });
  await using _closing = { [Symbol.asyncDispose]: () => models.close() };
  const routes = (await models.setup.listRoutes(true)).filter(({ enabled }) => enabled);
  const told = new Set<string>();

  async function tryModel(ref: string | undefined, severity: "error" | "warning", usedAs?: string): Promise<void> {
    try {
      await models.resolve(ref, { checkOnly: true });
    } catch (error) {
      const failure = toFailure(error, "config");
      const message = usedAs ? `${usedAs} cannot be used. ${failure.message}` : failure.message;
      if (!told.has(failure.message)) report(severity, { ...failure, message });
      told.add(failure.message);
    }
  }

  // Having set nothing up yet is no mistake.
  await tryModel(undefined, routes.length > 0 || config.defaultModel ? "error" : "warning", "The default model");

  for (const { id, problem, models: offered, accounts } of routes) {
    if (problem) await tryModel(`${id}/${offered[0]?.id ?? "*"}`, "error");
    if (problem) continue;

    for (const { label } of accounts.filter(({ hasKey }) => !hasKey)) {
      const message = `The route "${id}" does without one of its accounts: ${label} is not set.`;
      report("warning", { code: "NO_KEY", message, hint: "Set it before Belay starts." });
    }
  }

  for (const ref of config.fallbackModels) await tryModel(ref, "warning", `The fallback model ${ref}`);
  if (config.titles.enabled && config.titles.model)
    await tryModel(config.titles.model, "warning", "The model for titles");
  for (const [name, { model, agent = "builtin" }] of Object.entries(config.assistants)) {
    if (model && agent === "builtin") await tryModel(model, "warning", `The model of the assistant "${name}"`);
  }

  const usable = routes.filter(({ problem }) => !problem).length;
  const usual = await models.setup.findDefault();
  if (routes.length === 0) return "None is set up";
  return `${usable} of ${count(routes.length, "route")} can be used${usual ? `; the default model is ${usual}` : ""}`;
}

/* What a run in `workspace` would be given: the person's own, and the folder's if it is trusted. */

export async function checkSkills(report: Report, subject: Subject): Promise<string> {
  const items = (await new Skills(subject).list(subject.workspace)).items.filter(({ state }) => state !== "off");

  for (const { kind, name, source, state, path, winner, findings: remarks } of items) {
    for (const { level, code, file, line, message: detail } of remarks) {
      const message = `The ${kind} ${name} ${state === "broken" ? "is not loaded" : "has a fault"}: see ${file}:${line}.`;
      const hint =
        source === "built-in"
          ? "Install or build Belay again."
          : `Mend that line, or switch the ${kind} off in Settings.`;
      report(level, { code, message, hint }, { detail });
    }
    if (winner && source !== "built-in") {
      const message = `Two ${kind}s are named ${name}: ${winner} wins over ${path}.`;
      report("warning", { code: "NAME_CONFLICT", message, hint: "Rename one of them." });
    }
  }
  return summarise(items.filter(({ state }) => state === "on").length, items.length, "loaded");
}

export async function checkExtensions(report: Report, { extensions, workspace }: Subject): Promise<string> {
  const listing = await extensions.list(workspace);
  const enabled = listing.extensions.filter(({ config }) => config.enabled);

  for (const { name, error, warnings, config } of enabled) {
    for (const detail of warnings) {
      const message = `The extension "${name}" works only in part.`;
      report("warning", { code: "UNSUPPORTED", message }, { detail });
    }
    if (error) {
      const effect = config.critical ? " It is critical, so nothing that can change something will run." : "";
      const message = `The extension "${name}" does not load.${effect}`;
      report("error", { code: "LOAD_FAILED", message }, { detail: error });
    }
  }

  for (const { kind, name, winner, loser } of listing.conflicts) {
    const message = `The ${kind} "${name}" of the extension "${loser}" is not used: ${winner ?? "Belay"} has that name.`;
    report("warning", { code: "CONFLICT", message, hint: "Rename it." });
  }
  return summarise(enabled.filter(({ error }) => !error).length, enabled.length, "loaded");
}

export async function checkMcp(report: Report, subject: Subject): Promise<string> {
  const mcp = new Mcp(subject);
  const listed = await mcp.list({ workspace: subject.workspace, wait: true }).finally(() => mcp.close());
  const servers = listed.filter(({ state }) => state !== "off");
  let working = 0;

  for (const { name, state, error } of servers) {
    const tell = (severity: "error" | "warning", what: string, hint: string, detail?: string): void =>
      report(severity, { code: "MCP_UNAVAILABLE", message: `The MCP server ${name} ${what}.`, hint }, { detail });

    if (state === "failed") tell("error", "does not work", "Mend it, or switch it off in Settings.", error);
    else if (state === "needs_login") tell("warning", "needs you to sign in", `Run: belay mcp login ${name}`);
    else if (state === "starting")
      tell("warning", "did not start in time", 'If it is only slow, raise its "waitSeconds".');
    else working++;
  }

  const tools = servers.flatMap((server) => server.tools).length;
  return summarise(working, servers.length, `started, with ${count(tools, "tool")}`);
}

function summarise(working: number, all: number, what: string): string {
  return all === 0 ? "None" : `${working} of ${all} ${what}`;
}
