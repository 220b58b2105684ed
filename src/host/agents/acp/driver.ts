import { OWN_DEFAULT, OWN_ROUTE } from "../../../protocol/acp.ts";
import type { ModelChoice } from "../../../protocol/conversations.ts";
import { BelayError } from "../../../protocol/failure.ts";
import { Mode } from "../../../protocol/permission.ts";
import type { ResolvedServer } from "../../addons/mcp/config.ts";
import type { Models } from "../../models/models.ts";
import type { JobTable } from "../../sandbox/jobs.ts";
import type { AgentDriver } from "../driver.ts";
import { type ExternalParts, externalDriver } from "../external/driver.ts";
import { type AcpAgent, listAgents, missingFailure } from "./agents.ts";

export interface AcpParts extends ExternalParts {
  version: string;
  jobs: JobTable;
  mcpServers(workspace: string): Promise<ResolvedServer[]>;
}

/** The agents that speak the Agent Client Protocol, as the configuration and PATH now stand. */
export function acpDrivers(parts: AcpParts): () => AgentDriver[] {
  const drivers = new Map<string, AgentDriver>();

  return () =>
    listAgents(parts).map((agent) => {
      const key = JSON.stringify(agent);
      const driver = drivers.get(key) ?? acpDriver(agent, parts);
      drivers.set(key, driver);
      return driver;
    });
}

function acpDriver(agent: AcpAgent, parts: AcpParts): AgentDriver {
  const { id, name, program, usesRoutes, neverAsk } = agent;

  return {
    info: {
      id,
      name,
      modes: Mode.options,
      abilities: [],
      problem: program ? undefined : missingFailure(agent),
      ownModels: !usesRoutes,
      ownTools: { neverAsk },
    },
    chooseModel: (ref) => chooseModel(agent, parts.models, ref),
    ...externalDriver(parts, id, async (_conversationId, startProcess) => {
      const { AcpRuntime } = await import("./runtime.ts");
      return new AcpRuntime(agent, parts, startProcess);
    }),
  };
}

async function chooseModel(agent: AcpAgent, models: Models, ref: string | undefined): Promise<ModelChoice> {
  const own = (useModel: string): ModelChoice => ({
    id: OWN_ROUTE,
    useModel: useModel || OWN_DEFAULT,
    name: agent.name,
    baseUrl: "",
    platform: "acp",
  });

  if (ref?.startsWith(`${OWN_ROUTE}/`)) return own(ref.slice(OWN_ROUTE.length + 1));
  if (ref === undefined && !agent.usesRoutes) return own(OWN_DEFAULT);
  if (!agent.usesRoutes) {
    throw new BelayError({
      layer: "usage",
      code: "OWN_MODELS_ONLY",
      message: `${agent.name} uses its own models, so it cannot use ${ref}.`,
      hint: `Name no model, or one of its own as ${OWN_ROUTE}/MODEL.`,
    });
  }

  try {
    return (await models.resolve(ref, { checkOnly: true })).choice;
  } catch (error) {
    const hasNoRoute = error instanceof BelayError && error.failure.code === "NO_MODEL";
    if (ref === undefined && hasNoRoute) return own(OWN_DEFAULT);
    throw error;
  }
}
