import { addAbortListener } from "node:events";
import pLimit, { type LimitFunction } from "p-limit";
import type { Conversation } from "../../../protocol/conversations.ts";
import { describeFailure, toFailure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { say, textIn } from "../../../protocol/phrases/say.ts";
import type { SubagentTypes } from "../../../protocol/subagents.ts";
import { type Definitions, readTypes } from "../../addons/subagents/types.ts";
import type { Trust } from "../../addons/trust/trust.ts";
import type { RunBroker, RunResources } from "../../broker/broker.ts";
import type { Models } from "../../models/models.ts";
import type { Ending, RunHandle } from "../../run/handle.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { taskTool } from "../../tools/task.ts";
import type { ConversationParts } from "../conversations.ts";
import { nextQueued } from "../queue.ts";
import type { RunRequest } from "../runs.ts";
import { Delegation, type Work } from "./delegation.ts";

const MOST_AT_ONCE = 4;
/** Beyond so many of people's own, the model is given only their names. */
const MOST_DESCRIBED = 20;
const STOPPED: Ending = { outcome: "stopped" };

export interface TeamParts extends ConversationParts {
  trust: Trust;
}

interface Team {
  slots: LimitFunction;
  stop: AbortController;
  work: Map<ConversationId, Work>;
}

/**
 * Runs subagents. One works only while its parent does, in the same process: it ends with the parent's run, or goes on
 * into the next if a queued message starts that at once. It never goes on by itself, so whatever stops, pauses or
 * recovers a parent does the same to its team.
 */
export class Teams {
  readonly parts: TeamParts;
  readonly #teams = new Map<ConversationId, Team>();

  constructor(parts: TeamParts) {
    this.parts = parts;
  }

  /** Gives a run of Belay's own agent the `task` tool. */
  async resources(run: RunHandle, broker: RunBroker, models: Models): Promise<Partial<RunResources>> {
    const { type, extra } = run.conversation();
    if (type !== "builtin" || extra.parent) return {};
    this.#bind(run);

    const { home, trust } = this.parts;
    const { types, problems } = await readTypes(home, trust, extra.ownWorkspace ? undefined : extra.workspace);
    for (const problem of problems) {
      const message = say("skills.notASubagent", { path: problem.path, message: textIn(problem, "message") });
      run.warn({ layer: "config", code: "BAD_SUBAGENT", message });
    }

    const delegation = new Delegation(this, broker, models, types);
    return { tools: [taskTool((request) => delegation.prepare(request))], delegation, instructions: offer(types) };
  }

  async types(folder?: string): Promise<SubagentTypes> {
    const { home, trust } = this.parts;
    const { types, problems } = await readTypes(home, trust, folder && (await resolveFolder(home, folder)));
    return { types: types.map(({ instructions, ...type }) => type), problems };
  }

  subagentsOf(id: ConversationId): Conversation[] {
    const { store } = this.parts;
    return store.conversations.subagentsOf(store.conversation(id));
  }

  /** Of those that this process has started since the parent last came to rest. */
  workOf(parentId: ConversationId, id: ConversationId): Work | undefined {
    return this.#teams.get(parentId)?.work.get(id);
  }

  /** Has a subagent take its queued message, or go on where it was cut short. */
  start(run: RunHandle, id: ConversationId): Work {
    const { slots, stop, work: all } = this.#teamOf(run);
    const work: Work = {
      isOver: false,
      done: slots(() => this.#work(run, id, stop.signal))
        .catch((error) => {
          work.fault = describeFailure(toFailure(error));
        })
        .finally(() => {
          work.isOver = true;
        }),
    };
    all.set(id, work);
    return work;
  }

  /** Ends the team with this run, which waits for that so that its receipt is whole. */
  #bind(run: RunHandle): void {
    addAbortListener(run.signal, () => {
      const team = this.#teams.get(run.conversationId);
      const { ending = STOPPED } = run;
      if (!team || ending.outcome === "finished") return;

      // Only after a crash or a shutdown has nobody decided what becomes of a command that is cut short.
      team.stop.abort(ending.outcome === "interrupted" ? ending : { ...STOPPED, lapse: ending.lapse });
      for (const { done } of team.work.values()) run.track(done);
      this.#teams.delete(run.conversationId);
    });
  }

  #teamOf({ conversationId: id, signal }: RunHandle): Team {
    const known = this.#teams.get(id);
    if (known) return known;

    const team: Team = { slots: pLimit(MOST_AT_ONCE), stop: new AbortController(), work: new Map() };
    const disband = (): void => {
      team.stop.abort(STOPPED);
      if (this.#teams.get(id) === team) this.#teams.delete(id);
    };
    this.#teams.set(id, team);
    if (signal.aborted) disband();
    else this.parts.runner.idle(id).then(disband, disband);
    return team;
  }

  async #work({ conversationId: parentId }: RunHandle, id: ConversationId, stop: AbortSignal): Promise<void> {
    const { store, runner, runtimes, callers, jobs } = this.parts;
    const { state } = store.conversation(id);
    const step: RunRequest | undefined =
      nextQueued(state) ?? (state.lastOutcome === "finished" ? undefined : { kind: "continue" });
    if (!step || stop.aborted) return;

    using _caller = callers.lend(parentId, id);
    try {
      await runner.begin(id, undefined, () => ({ ...step, rights: store.runs.last(parentId)?.rights }));
      using _onStop = addAbortListener(stop, () => runner.end(id, stop.reason));
      await runner.idle(id);
    } finally {
      // It holds no process and no history between tasks, and nothing writes to its draft while that is merged.
      runtimes.close(id);
      await jobs.forget(id);
    }
  }
}

/** The tool's own description names Belay's types. */
function offer(types: Definitions["types"]): string[] {
  const own = types.filter(({ source }) => source !== "builtin");
  const lines = own.map(({ name, description }) => (own.length > MOST_DESCRIBED ? name : `- ${name}: ${description}`));
  if (lines.length === 0) return [];
  return [
    `The task tool also takes these as its subagent_type:\n${lines.join(own.length > MOST_DESCRIBED ? ", " : "\n")}`,
  ];
}
