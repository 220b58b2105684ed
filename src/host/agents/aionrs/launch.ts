import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { BelayError, toFailure } from "../../../protocol/failure.ts";
import { Mode } from "../../../protocol/permission.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { bypassProxy, type Lease } from "../endpoint/endpoint.ts";
import { startAgentProcess } from "../external/process.ts";
import { ownHistory } from "../own-history.ts";
import type { Shared } from "./driver.ts";
import { findAionrs, missingAionrs } from "./find.ts";
import { Pipe } from "./pipe.ts";
import type { EventOf } from "./protocol.ts";

const NOT_RESUMED = "aionrs could not resume its session, so it has begun a new one and knows nothing said before.";

interface Launch {
  scope: RunHandle;
  boundary: Boundary;
  lease: Lease;
  /** Hears of each process as soon as it runs, so that Stop can end one that is not ready yet. */
  onStart(pipe: Pipe): void;
}

interface Started {
  pipe: Pipe;
  ready: EventOf<"ready">;
}

/** Starts aionrs in the conversation's session, or in a new one if that cannot be resumed. */
export async function launch(shared: Shared, order: Launch): Promise<Pipe> {
  const { scope } = order;
  const { sessionId, assistant } = scope.conversation().extra;

  const resumed = sessionId ? await resume(shared, order, sessionId) : undefined;
  const { pipe, ready } = resumed ?? (await start(shared, order, []));
  shared.modes = Mode.options.filter((mode) => mode === "default" || ready.capabilities?.modes?.includes(mode));
  if (resumed) return pipe;

  if (sessionId) scope.notice("warning", NOT_RESUMED);
  if (ready.session_id) scope.emit({ type: "conversation.changed", extra: { sessionId: ready.session_id } });
  else
    scope.warn({
      layer: "agent",
      code: "NO_SESSION",
      message: "aionrs keeps no sessions, so it forgets this conversation when it restarts.",
    });

  // Not `--system-prompt`, which would replace its own and show in the list of processes.
  if (assistant?.instructions) {
    ownHistory(shared.store).tell(
      scope.conversationId,
      `Instructions for this conversation:\n${assistant.instructions}`,
    );
  }
  return pipe;
}

async function resume(shared: Shared, order: Launch, sessionId: string): Promise<Started | undefined> {
  try {
    return await start(shared, order, ["--resume", sessionId]);
  } catch (error) {
    if (order.scope.ending || toFailure(error).code !== "AGENT_EXITED") throw error;
    return undefined;
  }
}

async function start(shared: Shared, { scope, boundary, lease, onStart }: Launch, more: string[]): Promise<Started> {
  const { home, env, sandbox, log, running } = shared;
  const program = findAionrs(env, home.userHome);
  if (!program) throw new BelayError(missingAionrs(env));

  // Empty and read-only, so that neither the workspace nor the agent can give it settings that skip approval.
  const projectDir = join(boundary.own.root, "aionrs");
  await mkdir(projectDir, { recursive: true });

  const model = [
    "--provider",
    "openai",
    "--base-url",
    lease.baseUrl,
    "--model",
    scope.conversation().extra.model.useModel,
  ];
  const agent = await startAgentProcess(sandbox, {
    program,
    args: ["--json-stream", "--project-dir", projectDir, ...model, ...more],
    env: { API_KEY: lease.token, ...bypassProxy(env) },
    boundary: { ...boundary, lent: [...boundary.lent, projectDir] },
    state: [],
  });

  const about = { agent: "aionrs", conversationId: scope.conversationId };
  const pipe = new Pipe(agent, {
    onBadRecord: (problem) => log.warn({ ...about, problem }, "skipped a line from the agent"),
  });
  running.add(pipe);
  void pipe.ended.then(async () => {
    running.delete(pipe);
    log.info({ ...about, code: await agent.ended, stderr: agent.stderrTail() }, "the agent has exited");
  });
  onStart(pipe);

  try {
    return { pipe, ready: await pipe.ready() };
  } catch (error) {
    await pipe.stop();
    throw error;
  }
}
