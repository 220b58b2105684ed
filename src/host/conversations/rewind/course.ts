import type { FileResult, RewindGoal } from "../../../protocol/changes.ts";
import type { Conversation, Rewind } from "../../../protocol/conversations.ts";
import { conflict, notFound } from "../../../protocol/failure.ts";
import type { ConversationId, MessageId } from "../../../protocol/ids.ts";
import type { AgentDriver } from "../../agents/driver.ts";
import { requireAbility } from "../../agents/driver.ts";
import type { Reversal } from "../../broker/checkpoints/checkpoints.ts";
import type { Store } from "../../store/store.ts";
import { placeBefore } from "../branches.ts";

const MAX_NAMED_FILES = 30;

/** What a goal comes to. A part that is not rewound is absent. */
export interface Course {
  rewind: Rewind;
  reversal?: Reversal;
  destination?: Rewind["from"];
  /** The person's message that began the turn. */
  text: string;
  /** Whether the turn ran elsewhere, and came with a fork or an import. */
  isCopied?: boolean;
}

export function findCourse(store: Store, driver: AgentDriver, { id, state }: Conversation, goal: RewindGoal): Course {
  if ("undo" in goal) {
    const rewind = state.lastRewind;
    if (!rewind) throw conflict("There is no rewind to undo. One can be undone until the next turn starts.");
    return only(
      { ...rewind, unfinished: undefined },
      { reversal: { rewindId: rewind.id }, destination: rewind.from, text: "" },
    );
  }

  const { turn } = goal;
  // An agent that keeps its own history cannot go back in it, so its files are all that there is to rewind.
  const what = goal.what === "both" && !driver.info.abilities.includes("branch") ? "files" : goal.what;
  if (what !== "files") requireAbility(driver, "branch");

  const [first] = store.runs.ofTurn(id, turn);
  const asked = first && store.messages.get(first.askedIn);
  if (!first || asked?.type !== "text") throw notFound(`There is no turn ${turn}: the conversation has ${state.turn}.`);

  const { lastMessageId, lastOutcome } = state;
  const from = { lastMessageId, lastOutcome, turn: state.turn, agentPosition: driver.history.position(id) };
  const destination = placeBefore(store, driver, id, asked.id);

  // One that was cut short goes on under its id, so that an undo takes back both parts.
  const resumed = state.lastRewind?.unfinished === "rewind" ? state.lastRewind.id : undefined;
  const rewind = { id: resumed ?? crypto.randomUUID(), turn, what, from };
  const ended = store.events.ofTypes(id, ["run.ended"]).filter(({ seq }) => seq > first.seq);
  const expected = ended.flatMap(({ runId, changes }) => (runId && changes ? [runId] : []));
  const reversal = { fromSeq: first.seq, expected };
  const isCopied = ended.some(({ runtimeId }) => runtimeId === null);
  return { ...only(rewind, { reversal, destination, text: asked.content.content }), isCopied };
}

/** For an agent that goes on from an earlier message while the files stay, if a later run changed any. */
export function noteOfLaterChanges(store: Store, id: ConversationId, from: MessageId | null): string | undefined {
  const since = (from && store.messages.get(from)?.seq) || 0;
  const ended = store.events.ofTypes(id, ["run.ended"]);
  const changed = ended.some(
    ({ runId, changes }) => changes?.total && runId && (store.runs.get(runId)?.seq ?? 0) > since,
  );
  return changed
    ? "The conversation goes on from an earlier point. The files may hold changes that you do not remember."
    : undefined;
}

/** The agent must not go on believing in files, or in their absence, that a rewind has changed under it. */
export function noteForAgent({ what }: Rewind, undoing: boolean, { restored, left }: FileResult): string | undefined {
  const names = (paths: string[]): string =>
    paths.slice(0, MAX_NAMED_FILES).join(", ") + (paths.length > MAX_NAMED_FILES ? ", …" : "");

  if (what === "files" && restored.length > 0) {
    const action = undoing ? "undid their rewind of" : "rewound your changes to";
    return `The person ${action} these files: ${names(restored)}. Read them again before you rely on them.`;
  }
  if (what === "conversation") {
    if (undoing) return "The person undid that rewind of the conversation.";
    return "The person rewound the conversation but not the files, which may hold changes that you do not remember.";
  }
  if (left.length > 0) return `A rewind left these files as they were: ${names(left.map(({ subject }) => subject))}.`;
  return undefined;
}

function only(rewind: Rewind, { reversal, destination, text }: Required<Omit<Course, "rewind" | "isCopied">>): Course {
  return {
    rewind,
    text,
    reversal: rewind.what === "conversation" ? undefined : reversal,
    destination: rewind.what === "files" ? undefined : destination,
  };
}
