import { listAgents, missingFailure } from "../../../agents/acp/agents.ts";
import { findAionrs, missingAionrs } from "../../../agents/aionrs/driver.ts";
import type { Settings } from "../../../base/config/settings.ts";
import type { Home } from "../../../base/home.ts";
import type { Findings } from "../check.ts";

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
