import { toFailure } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, textIn, textsIn } from "../../../protocol/phrases/say.ts";
import { Mcp } from "../../addons/mcp/mcp.ts";
import { Skills } from "../../addons/skills/skills.ts";
import { listAgents, missingFailure } from "../../agents/acp/agents.ts";
import { findAionrs, missingAionrs } from "../../agents/aionrs/driver.ts";
import { createModels } from "../../models/create.ts";
import type { Report, Subject } from "./check.ts";

export function checkConfig(_: Report, { settings }: Subject): Text {
  return say("diagnostics.configValid", { count: settings.current().rules.length });
}

/** An agent that the person never asked for may well be absent. None is started, since that can begin a sign-in. */
export function checkAgents(report: Report, { home, env, settings }: Subject): Text {
  const found = ["builtin"];

  if (findAionrs(env, home.userHome)) found.push("aionrs");
  else if (env.AION_CLI_PATH) report("error", missingAionrs(env));

  for (const agent of listAgents({ home, env, settings })) {
    if (agent.program) found.push(agent.id);
    else report("error", missingFailure(agent));
  }

  for (const [name, { agent }] of Object.entries(settings.current().assistants)) {
    if (!agent || found.includes(agent)) continue;
    const message = say("diagnostics.assistantLacksAgent", { name, agent });
    report("warning", { layer: "config", code: "AGENT_MISSING", message, hint: say("diagnostics.installOrPick") });
  }
  return say("diagnostics.found", { found: found.join(", ") });
}

/** No model is asked anything. A gateway is asked for its catalogue, as it is when Belay starts. */
export async function checkRoutes(report: Report, subject: Subject): Promise<Text> {
  const config = subject.settings.current();
  const models = createModels({ ...subject, declared: subject.extensions.routes });
  await using _closing = { [Symbol.asyncDispose]: () => models.close() };
  const routes = (await models.setup.listRoutes(true)).filter(({ enabled }) => enabled);
  const told = new Set<string>();

  async function tryModel(ref: string | undefined, severity: "error" | "warning", usedAs?: Text): Promise<void> {
    try {
      await models.resolve(ref, { checkOnly: true });
    } catch (error) {
      const failure = toFailure(error, "config");
      const message = usedAs
        ? say("diagnostics.unusable", { usedAs, message: textIn(failure, "message") })
        : failure.message;
      if (!told.has(failure.message)) report(severity, { ...failure, message });
      told.add(failure.message);
    }
  }

  // Having set nothing up yet is no mistake.
  await tryModel(
    undefined,
    routes.length > 0 || config.defaultModel ? "error" : "warning",
    say("diagnostics.defaultModel"),
  );

  for (const { id, problem, models: offered, accounts } of routes) {
    if (problem) await tryModel(`${id}/${offered[0]?.id ?? "*"}`, "error");
    if (problem) continue;

    for (const { label } of accounts.filter(({ hasKey }) => !hasKey)) {
      const message = say("diagnostics.accountUnset", { id, label });
      report("warning", { code: "NO_KEY", message, hint: say("mcp.setFirst") });
    }
  }

  for (const ref of config.fallbackModels) await tryModel(ref, "warning", say("diagnostics.fallbackModel", { ref }));
  if (config.titles.enabled && config.titles.model)
    await tryModel(config.titles.model, "warning", say("diagnostics.titleModel"));
  for (const [name, { model, agent = "builtin" }] of Object.entries(config.assistants)) {
    if (model && agent === "builtin") await tryModel(model, "warning", say("diagnostics.assistantModel", { name }));
  }

  const usable = routes.filter(({ problem }) => !problem).length;
  const usual = await models.setup.findDefault();
  if (routes.length === 0) return say("diagnostics.noneSetUp");
  const defaultIs = usual ? say("diagnostics.defaultIs", { model: usual }) : "";
  return say("diagnostics.routesUsable", { usable, count: routes.length, usual: defaultIs });
}

/* What a run in `workspace` would be given: the person's own, and the folder's if it is trusted. */

export async function checkSkills(report: Report, subject: Subject): Promise<Text> {
  const items = (await new Skills(subject).list(subject.workspace)).items.filter(({ state }) => state !== "off");

  for (const { kind: type, name, source, state, path, winner, findings: remarks } of items) {
    const kind = say(`system.${type}`);
    for (const remark of remarks) {
      const { level, code, file, line } = remark;
      const message = say("diagnostics.skillFault", {
        kind,
        name,
        what: state === "broken" ? say("skills.notLoaded") : say("diagnostics.hasFault"),
        file,
        line,
      });
      const hint = source === "built-in" ? say("system.reinstall") : say("diagnostics.mendLine", { kind });
      report(level, { code, message, hint }, { detail: textIn(remark, "message") });
    }
    if (winner && source !== "built-in") {
      const message = say("skills.sameName", { kind, name, winner, path });
      report("warning", { code: "NAME_CONFLICT", message, hint: say("diagnostics.renameOne") });
    }
  }
  return summarise(items.filter(({ state }) => state === "on").length, items.length, say("diagnostics.loaded"));
}

export async function checkExtensions(report: Report, { extensions, workspace }: Subject): Promise<Text> {
  const listing = await extensions.list(workspace);
  const enabled = listing.extensions.filter(({ config }) => config.enabled);

  for (const extension of enabled) {
    const { name, config } = extension;
    const error = textIn(extension, "error");
    for (const detail of textsIn(extension, "warnings")) {
      const message = say("diagnostics.partlyWorks", { name });
      report("warning", { code: "UNSUPPORTED", message }, { detail });
    }
    if (error) {
      const effect = config.critical ? say("diagnostics.critical") : "";
      const message = say("diagnostics.extensionFails", { name, effect });
      report("error", { code: "LOAD_FAILED", message }, { detail: error });
    }
  }

  for (const { kind, name, winner, loser } of listing.conflicts) {
    const message = say("diagnostics.nameTaken", {
      kind: say(`system.${kind}`),
      name,
      loser,
      winner: winner ?? "Belay",
    });
    report("warning", { code: "CONFLICT", message, hint: say("diagnostics.rename") });
  }
  return summarise(enabled.filter(({ error }) => !error).length, enabled.length, say("diagnostics.loaded"));
}

export async function checkMcp(report: Report, subject: Subject): Promise<Text> {
  const mcp = new Mcp(subject);
  const listed = await mcp.list({ workspace: subject.workspace, wait: true }).finally(() => mcp.close());
  const servers = listed.filter(({ state }) => state !== "off");
  let working = 0;

  for (const server of servers) {
    const { name, state } = server;
    const tell = (severity: "error" | "warning", what: Text, hint: Text, detail?: Text): void =>
      report(
        severity,
        { code: "MCP_UNAVAILABLE", message: say("diagnostics.server", { name, what }), hint },
        { detail },
      );

    if (state === "failed")
      tell("error", say("diagnostics.doesNotWork"), say("diagnostics.mendOrOff"), textIn(server, "error"));
    else if (state === "needs_login")
      tell("warning", say("diagnostics.needsSignIn"), say("diagnostics.runLogin", { name }));
    else if (state === "starting") tell("warning", say("diagnostics.slowStart"), say("diagnostics.raiseWait"));
    else working++;
  }

  const tools = servers.flatMap((server) => server.tools).length;
  return summarise(working, servers.length, say("diagnostics.started", { count: tools }));
}

function summarise(working: number, all: number, what: Text): Text {
  return all === 0 ? say("diagnostics.none") : say("diagnostics.someOfAll", { working, all, what });
}
