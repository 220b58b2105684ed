import type { AgentTool } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";
import { validateToolArguments } from "@earendil-works/pi-ai/utils/validation";
import type { Step } from "../../../protocol/pipe/extensions.ts";
import { withinTime } from "../../base/event-loop.ts";
import type { LoopParts } from "./loop.ts";

/** For one call's arguments against a schema that a server or an extension wrote. */
const SCHEMA_LIMIT_MS = 1000;

/** The tools that these calls name, in the form in which Pi's loop checks and runs them. */
export async function toolsFor(
  { hooks, setup, broker }: LoopParts,
  offer: Step["tools"],
  calls: ToolCall[],
  execute: AgentTool["execute"],
): Promise<AgentTool[]> {
  const known = hooks ? setup.tools.filter(({ name }) => !hooks.hasTool(name)) : offer;
  const names = (named: { name: string }[]): string[] => named.map(({ name }) => name);
  const findable = broker.resources.catalogue?.use(names(calls), names(offer)) ?? [];
  const callable: Step["tools"] = [...offer, ...findable];
  const offered = callable.filter(({ name }) => calls.some((call) => call.name === name));

  const reshaped = new Map<unknown, unknown>();
  for (const call of calls) {
    const prepares = offered.some(({ name, prepares }) => prepares && name === call.name);
    if (prepares) reshaped.set(call.arguments, await hooks?.prepareArguments(call));
  }

  return offered.map((asOffered) => {
    // An extension may hide one of the host's tools, but has no say in how its calls are checked and ordered.
    const { name, description, parameters, sequential } = known.find((own) => own.name === asOffered.name) ?? asOffered;
    const isBuiltIn = broker.parts.tools.some((own) => own.name === name) && known.some((own) => own.name === name);

    const tool: AgentTool = {
      ...{ name, label: name, description, parameters },
      executionMode: sequential ? "sequential" : "parallel",
      prepareArguments: isBuiltIn ? undefined : (args) => checkedInTime(tool, reshaped.get(args) ?? args),
      execute,
    };
    return tool;
  });
}

/** The loop's own check has no limit, and a schema can make it take years. If this one ends in time, so will that. */
function checkedInTime(tool: AgentTool, args: unknown): unknown {
  const call: ToolCall = { type: "toolCall", id: "", name: tool.name, arguments: args as ToolCall["arguments"] };
  const tooSlow = (): Error => new Error(`The arguments could not be checked against ${tool.name}'s schema in time.`);
  withinTime(SCHEMA_LIMIT_MS, () => validateToolArguments(tool, call), tooSlow);
  return args;
}
