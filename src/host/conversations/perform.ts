import type { Failure } from "../../protocol/failure.ts";
import { yieldToEventLoop } from "../base/event-loop.ts";
import type { RunBroker } from "../broker/broker.ts";
import { expand, type ResourceSource } from "../broker/resources.ts";
import { checkWorkspace } from "../sandbox/boundary/folders.ts";
import { explainMissingFolders } from "./attachments.ts";
import type { OpenRun } from "./opening.ts";
import { runShell } from "./shell.ts";

/** Does the work of a run that has been opened. Resolves with the failure that ended it, if any. */
export async function perform(
  broker: RunBroker,
  resourceSources: ResourceSource[],
  { scope, agent, task }: OpenRun,
): Promise<Failure | undefined> {
  await checkWorkspace(scope.conversation().extra);
  if (task.kind === "message" || task.kind === "shell") explainMissingFolders(scope);

  await broker.gather(resourceSources);
  await yieldToEventLoop();
  if (scope.ending) return undefined;

  if (task.kind === "shell") return runShell(broker, task.command);
  return agent.run(
    scope,
    task.kind === "message" ? { ...task, text: await expand(broker.resources, task.text) } : task,
    broker,
  );
}
