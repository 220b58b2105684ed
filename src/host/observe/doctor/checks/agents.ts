import type { Config } from "../../../../protocol/config.ts";
import { toFailure } from "../../../../protocol/failure.ts";
import { listAgents, missingFailure } from "../../../agents/acp/agents.ts";
import { findAionrs, missingAionrs } from "../../../agents/aionrs/driver.ts";
import type { Settings } from "../../../base/config/settings.ts";
import type { Home } from "../../../base/home.ts";
import type { Models } from "../../../models/models.ts";
import type { Findings } from "../check.ts";
import { count } from "../check.ts";

/** An agent that the person never asked for may well be absent. None is started, since that can begin a sign-in. */
export function checkAgents(
  findings: Findings,
  parts: { home: Home; env: NodeJS.ProcessEnv; settings: Settings },
): string {
  const { home, env, settings } = parts;
  const found = ["builtin"];

  if (findAionrs(env, home.userHome)) found.push("aionrs");
  else if (env.AION_CLI_PATH) findings.add("error", missingAionrs(env));

  for (const agent of listAgents(parts)) {
    if (agent.program) found.push(agent.id);
    else findings.add("error", missingFailure(agent));
  }

  for (const [name, { agent }] of Object.entries(settings.current().assistants)) {
    if (!agent || found.includes(agent)) continue;
    const message = `The assistant "${name}" needs the agent "${agent}", which is not installed.`;
    findings.add("warning", { layer: "config", code: "AGENT_MISSING", message, hint: "Install it, or pick another." });
  }
  return `Found ${found.join(", ")}`;
}

/** No model is asked anything. A gateway is asked for its catalogue, as it is when Belay starts. */
export async function checkRoutes(findings: Findings, models: Models, config: Config): Promise<string> {
  const routes = (await models.listRoutes(true)).filter(({ enabled }) => enabled);
  const told = new Set<string>();

  async function tryModel(ref: string | undefined, severity: "error" | "warning", usedAs?: string): Promise<void> {
    try {
      await models.resolve(ref, { checkOnly: true });
    } catch (error) {
      const failure = toFailure(error, "config");
      const message = usedAs ? `${usedAs} cannot be used. ${failure.message}` : failure.message;
      if (!told.has(failure.message)) findings.add(severity, { ...failure, message });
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
      findings.add("warning", { layer: "config", code: "NO_KEY", message, hint: "Set it before Belay starts." });
    }
  }

  for (const ref of config.fallbackModels) await tryModel(ref, "warning", `The fallback model ${ref}`);
  if (config.titles.enabled && config.titles.model)
    await tryModel(config.titles.model, "warning", "The model for titles");
  for (const [name, { model, agent = "builtin" }] of Object.entries(config.assistants)) {
    if (model && agent === "builtin") await tryModel(model, "warning", `The model of the assistant "${name}"`);
  }

  const usable = routes.filter(({ problem }) => !problem).length;
  const usual = await models.findDefault();
  if (routes.length === 0) return "None is set up";
  return `${usable} of ${count(routes.length, "route")} can be used${usual ? `; the default model is ${usual}` : ""}`;
}
