import type { Failure } from "../../protocol/failure.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import type { Broker } from "../broker/broker.ts";
import { combineOutfits, expand, type Outfitter } from "../broker/resources.ts";
import { checkWorkspace } from "../sandbox/boundary/folders.ts";
import { explainMissingFolders } from "./attachments.ts";
import type { OpenRun } from "./opening.ts";
import { runShell } from "./shell.ts";

export interface Performers {
  broker: Broker;
  outfitters: Outfitter[];
}

/** Does the work of a run that has been opened. Resolves with the failure that ended it, if any. */
export async function perform(
  { broker, outfitters }: Performers,
  { scope, agent, task }: OpenRun,
): Promise<Failure | undefined> {
  await checkWorkspace(scope.conversation().extra);
  if (task.kind === "message" || task.kind === "shell") explainMissingFolders(scope);

  scope.outfit = combineOutfits(await Promise.all(outfitters.map((outfitter) => outfitter(scope))));
  await yieldToEventLoop();
  if (scope.ending) return undefined;

  if (task.kind === "shell") return runShell(broker, scope, task.command);
  return agent.run(scope, task.kind === "message" ? { ...task, text: await expand(scope.outfit, task.text) } : task);
}
