import type { Config } from "../../protocol/config.ts";
import type { Run } from "../../protocol/conversations.ts";
import { conflict, type Failure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Job } from "../../protocol/jobs.ts";
import type { Approval, Lapse } from "../../protocol/permission.ts";
import { say, textIn, worded } from "../../protocol/phrases/say.ts";
import type { Settings } from "../base/config/settings.ts";
import type { AnsweredCard } from "../broker/authorizer.ts";
import { type Ending, HOST_DIED } from "../run/handle.ts";
import { closeLeftWaits } from "../run/waits.ts";
import type { Store } from "../store/store.ts";
import { nextQueued } from "./queue.ts";
import type { RunRequest } from "./runs.ts";

const MOST_CRASHES_IN_A_ROW = 3;
/** A run that lived this long was not what brought its process down at once, so the count begins again. */
const STEADY_MS = 10 * 60_000;

/** Someone who is watching has answered by then, and is spared the time that waking takes. */
const AWAKE_MS = 20_000;

/** A job that wakes a finished turn gives it a new allowance of steps, so without this it could go on for ever. */
const MOST_WAKINGS_A_TURN = 20;

const OUTAGE_CODES = ["RATE_LIMIT", "SERVER", "TIMEOUT", "TRANSPORT"];
const FIRST_OUTAGE_WAIT_MS = 30_000;
const LONGEST_OUTAGE_WAIT_MS = 30 * 60_000;

const CRASHES: Failure = worded({
  layer: "recovery",
  code: "KEEPS_CRASHING",
  message: say("conversations.keepsCrashing", { limit: MOST_CRASHES_IN_A_ROW }),
  hint: textIn(HOST_DIED, "hint"),
});

const STILL_WAITS: Failure = worded({ ...HOST_DIED, hint: say("conversations.goesOnWhenAnswered") });

/** How a run ends, and when a server is to go on with its conversation. */
export type Closing = Ending & { resumesAt?: number };

/** An open run that needs no process, since all that it waits for is the answer to one card. */
export interface Sleep {
  run: Run;
  approval: Approval;
  answer?: AnsweredCard["answer"];
}

/** Call it for a conversation in which no process is at work. A card is taken up once, so it cannot cause a loop. */
export function findSleep(store: Store, id: ConversationId): Sleep | undefined {
  const run = store.runs.last(id);
  const asked = run?.outcome === null ? store.events.last(id, "approval.requested") : undefined;
  if (!run || !asked?.approval.lasts || asked.generation !== store.conversation(id).state.generation) return undefined;

  const { approval } = asked;
  const group = store.messages.get(approval.messageId);
  if (group?.type !== "tool_group" || group.status !== "work") return undefined;
  const isUnderWay = group.content.some(
    ({ state, operationId }) => !state && operationId && store.ledger.get(operationId),
  );
  if (isUnderWay) return undefined;

  // Any other question has lost its asker.
  const isOpen = store.approvals.waiting(id).some((open) => open.id === approval.id);
  if (store.conversation(id).state.waiting > Number(isOpen)) return undefined;
  if (isOpen) return { run, approval };

  const ended = store.events.last(id, "approval.ended");
  return ended?.approvalId === approval.id && ended.answer ? { run, approval, answer: ended.answer } : undefined;
}

/** Whether a run of this process has waited so long at a card, and at nothing else, that it should hold nothing. */
export function maySleep(store: Store, settings: Settings, id: ConversationId): boolean {
  const { state, updatedAt } = store.conversation(id);
  if (state.waiting !== 1 || state.tasks?.length || Date.now() - updatedAt < AWAKE_MS) return false;

  const sleep = findSleep(store, id);
  const group = sleep && !sleep.answer ? store.messages.get(sleep.approval.messageId) : undefined;
  if (group?.type !== "tool_group" || group.content.some((call) => call.startedAt && !call.state)) return false;
  // Only a run that is awake counts what a job changes as its own, or sees its last window close.
  if (store.jobs.running().some(({ conversationId }) => conversationId === id)) return false;
  try {
    return settings.current().approvals.closeGraceSeconds === null;
  } catch {
    return false;
  }
}

/** What going on means: the turn that did not finish, or else the next queued message. */
export function nextStep(store: Store, id: ConversationId): RunRequest {
  const { state } = store.conversation(id);
  if (state.lastOutcome !== null && state.lastOutcome !== "finished") return { kind: "continue" };

  const queued = nextQueued(state);
  if (queued) return queued;
  throw conflict(say("conversations.nothingToContinue"));
}

export function cancelResume(store: Store, id: ConversationId, lapse?: Lapse): void {
  if (store.conversation(id).state.resumesAt === undefined) return;
  store.transaction(() => {
    closeLeftWaits(store, id, lapse);
    store.append({ conversationId: id }, { type: "resume.canceled" });
  });
}

/** For a run whose process died. */
export function afterCrash(store: Store, run: Run, config: Config["resume"]): Closing {
  const runs = store.runs.ofTurn(run.conversationId, run.turn);
  const ends = store.events.ofTypes(run.conversationId, ["run.ended"], runs[0]?.seq);
  const lastSign = store.events.ofRun(run).at(-1)?.at ?? run.startedAt;

  let crashes = 0;
  for (const { id, startedAt, failure } of runs.reverse()) {
    const diedAt = id === run.id ? lastSign : ends.find(({ runId }) => runId === id)?.abandonedAt;
    // After that failure a person went on, who gets as many tries again.
    if (diedAt === undefined || failure?.code === CRASHES.code) break;
    crashes++;
    if (diedAt - startedAt > STEADY_MS) break;
  }

  if (config.afterCrash && crashes >= MOST_CRASHES_IN_A_ROW) {
    return { outcome: "interrupted", failure: CRASHES, leavesWait: true };
  }
  return afterShutdown(run, config);
}

/** For a run that has ended in the server. */
export function afterEnding(store: Store, run: Run, ending: Ending, config: Config["resume"]): Closing {
  const { outcome, failure } = ending;
  if (failure === HOST_DIED) return afterShutdown(run, config);
  // A subagent's parent is told, and decides.
  if (store.conversation(run.conversationId).extra.parent) return ending;
  return failure && outcome === "failed" ? afterFailure(store, run, failure, config) : ending;
}

function afterShutdown(run: Run, config: Config["resume"]): Closing {
  const resumesAt = config.afterCrash && run.kind === "reply" ? Date.now() : undefined;
  return { outcome: "interrupted", failure: HOST_DIED, resumesAt, leavesWait: true };
}

/** What a turn asked the person outlasts Belay. Their answer sets it going again, so this cannot cause a loop. */
export function keepingWaits(store: Store, run: Run, closing: Closing): Closing {
  const { waiting } = store.conversation(run.conversationId).state;
  // The cards of release 0.1.0 have no seal, so no later call could be given their answer.
  const areSealed = store.approvals.waiting(run.conversationId).every(({ items }) => items.every(({ seal }) => seal));
  if (!closing.leavesWait || run.kind !== "reply" || waiting === 0 || !areSealed) {
    return { ...closing, leavesWait: false };
  }
  return { outcome: "interrupted", failure: STILL_WAITS, resumesAt: Date.now(), leavesWait: true };
}

/** How many steps a turn has taken in its latest runs, as far back as each led to the next with no person's say. */
export function countSteps(store: Store, { conversationId, turn }: Pick<Run, "conversationId" | "turn">): number {
  const [first] = store.runs.ofTurn(conversationId, turn);
  const events = store.events.ofTypes(conversationId, ["llm/request", "run.ended", "resume.canceled"], first?.seq);

  let steps = 0;
  for (const event of events) {
    if (event.type === "llm/request") steps += Number(event.purpose === "reply" && event.attempt.outcome === "ok");
    else if (event.type === "resume.canceled" || event.resumesAt === undefined) steps = 0;
  }
  return steps;
}

/**
 * A run that failed for something that passes is paused until then. A route that has never answered is more likely
 * set up wrongly than down, so that fails at once, unless the provider itself names a time.
 */
function afterFailure(store: Store, run: Run, failure: Failure, config: Config["resume"]): Closing {
  const failed = { outcome: "failed", failure } as const;
  const route = store.conversation(run.conversationId).extra.model.id;
  if (run.kind !== "reply" || failure.layer !== "provider") return failed;
  if (!failure.retryAt && !(OUTAGE_CODES.includes(failure.code) && store.requests.hasAnswered(route))) return failed;

  // The outage began with the latest run that got anywhere.
  const runs = store.runs.ofTurn(run.conversationId, run.turn);
  const gotAnywhere = ({ usage }: Run): boolean => usage.output > 0;
  const first = runs.findLastIndex((one, index) => gotAnywhere(one) || !runs[index - 1]?.failure?.retryAt);
  const since = runs[first]?.endedAt ?? Date.now();

  const waitMs = Math.min(FIRST_OUTAGE_WAIT_MS * 2 ** (runs.length - 1 - first), LONGEST_OUTAGE_WAIT_MS);
  const resumesAt = failure.retryAt ?? Date.now() + waitMs;
  if (config.outageHours === 0 || resumesAt > since + config.outageHours * 3_600_000) return failed;

  return { outcome: "paused", failure: worded({ ...failure, hint: undefined, retryAt: resumesAt }), resumesAt };
}

/** Zero if the end of this job cannot wake its turn. One that was stopped, paused or failed waits for the person. */
export function wakingsLeft(store: Store, settings: Settings, id: ConversationId, job: Job): number {
  const { state, extra } = store.conversations.get(id) ?? {};
  if (state?.lastOutcome !== "finished" || extra?.archived || extra?.parent || state.queue.length > 0) return 0;
  if (job.status === "interrupted" && !resumeSettings(settings).afterCrash) return 0;

  const runs = store.runs.ofTurn(id, state.turn);
  const finished = runs.filter(({ kind, outcome }) => kind === "reply" && outcome === "finished").length;
  return Math.max(0, MOST_WAKINGS_A_TURN + 1 - finished);
}

/** A run must be closed even while the settings have a mistake. Nothing then goes on by itself. */
export function resumeSettings(settings: Settings): Config["resume"] {
  try {
    return settings.current().resume;
  } catch {
    return { afterCrash: false, outageHours: 0 };
  }
}
