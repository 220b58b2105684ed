import type { Conversation, ConversationState, QueuedMessage, Run, RunOutcome } from "../conversations.ts";
import { holdsWork } from "../draft-work.ts";
import type { Event, EventOf } from "../events.ts";
import { addAttempt, addLaterCosts, NO_USAGE, totalTokens } from "./usage.ts";

export function startConversation(event: EventOf<"conversation.created">): Conversation {
  return {
    id: event.conversationId,
    name: event.name,
    type: event.agent,
    model: event.extra.model.useModel,
    status: "pending",
    extra: event.extra,
    state: {
      runtimeId: null,
      generation: event.generation,
      turn: 0,
      lastMessageId: null,
      lastOutcome: null,
      waiting: 0,
      unresolved: 0,
      notes: [],
      lastRewind: null,
      usage: NO_USAGE,
      context: null,
      renewal: {},
      queue: [],
    },
    createdAt: event.at,
    updatedAt: event.at,
  };
}

/** Returns the same object when the event changes nothing in it. */
export function reduceConversation(conversation: Conversation, event: Event): Conversation {
  const { state } = conversation;
  const change = (next: Partial<ConversationState>, fields?: Partial<Conversation>): Conversation => ({
    ...conversation,
    ...fields,
    state: { ...state, ...next },
    updatedAt: event.at,
  });

  switch (event.type) {
    case "conversation.changed": {
      const extra = { ...conversation.extra, ...event.extra };
      // A new name or a pin is no activity, and must not move the conversation in the list.
      return { ...conversation, name: event.name ?? conversation.name, model: extra.model.useModel, extra };
    }
    case "runtime.opened":
      return change({ runtimeId: event.runtimeId, generation: event.generation });
    case "run.started":
      return change(
        {
          turn: event.turn ?? state.turn,
          lastOutcome: null,
          lastRewind: null,
          notes: [],
          resumesAt: undefined,
          unread: undefined,
        },
        { status: "running" },
      );
    case "run.ended":
      return change(
        {
          ...(event.resumesAt === undefined && withoutDialog(state)),
          lastOutcome: event.end.lastOutcome,
          resumesAt: event.resumesAt,
          unread: isNews(event) || undefined,
        },
        { status: statusAfter(event.end.lastOutcome) },
      );
    case "resume.canceled":
      return change({ resumesAt: undefined });
    case "inbox.dismissed":
      // Like a pin, it must not move the conversation in the list.
      return { ...conversation, state: { ...state, unread: false } };
    case "branch.changed":
      return change(
        { ...event.branch, context: null, resumesAt: undefined, unread: undefined },
        { status: statusAfter(event.branch.lastOutcome) },
      );
    case "rewind.started":
      return change({ lastRewind: event.rewind, resumesAt: undefined });
    case "rewind.done":
    case "rewind.undone":
    case "rewind.failed": {
      const { type, rewind, undoable } = event;
      const lastRewind = type === "rewind.done" || rewind.unfinished ? rewind : null;
      return change(undoable === undefined ? { lastRewind } : { lastRewind, undoable });
    }
    case "draft.changed":
      // A draft that is applied or discarded is no news any more.
      return change({
        draft: event.draft,
        ...(holdsWork(state.draft) && !holdsWork(event.draft) && { unread: false }),
      });
    case "note.added":
      return change({ notes: [...state.notes, event.text] });
    case "llm/request": {
      const { purpose, attempt } = event;
      const usage = addAttempt(state.usage, attempt);
      if (purpose !== "reply" || attempt.outcome !== "ok") return change({ usage });

      const tokens = totalTokens(attempt);
      const extra = { ...conversation.extra, lastTokenUsage: { totalTokens: tokens } };
      return change({ usage, context: { tokens, estimated: attempt.estimated } }, { extra });
    }
    case "context.compacted":
      return change({ context: { tokens: event.tokensAfter, estimated: true } });
    case "usage.priced":
      return { ...conversation, state: { ...state, usage: addLaterCosts(state.usage, event.costs) } };
    case "budget.renewed":
      return change({ renewal: { ...state.renewal, ...event.renewal } });
    case "queue.added":
      return change({ queue: [...state.queue, event.message] });
    case "queue.changed": {
      const others = state.queue.filter(({ id }) => id !== event.message.id);
      return change({ queue: others.toSpliced(event.index, 0, event.message) });
    }
    case "queue.removed":
      return change({ queue: state.queue.filter(({ id }) => id !== event.id) });
    case "message.added":
      return change({ lastMessageId: event.messageId });
    case "approval.requested":
      return change({ waiting: state.waiting + 1 });
    case "approval.ended":
      return change({ waiting: state.waiting - 1 });
    case "dialog.opened":
      return change({ dialog: event.dialog, waiting: state.waiting + 1 });
    case "dialog.closed":
      return change(withoutDialog(state));
    case "task.started": {
      const { subagentId, messageId, background } = event;
      const subagents = [...new Set([...(state.subagents ?? []), subagentId])];
      return change({ subagents, tasks: [...(state.tasks ?? []), { subagentId, messageId, background }] });
    }
    case "task.ended":
      return change({ tasks: state.tasks?.filter(({ subagentId }) => subagentId !== event.subagentId) });
    case "call.started": {
      if (!conversation.extra.parent) return conversation;
      return change({ lastCall: { tool: event.tool, target: (event.target ?? "").slice(0, 200).toWellFormed() } });
    }
    case "call.settled":
      return event.state === "indeterminate" ? change({ unresolved: state.unresolved + 1 }) : conversation;
    case "effect.resolved":
      return change({ unresolved: state.unresolved - 1 });
    default:
      return conversation;
  }
}

/** Whoever stopped a turn knows already. A run with no receipt was a summary, or was made by an import. */
function isNews({ outcome, receipt }: EventOf<"run.ended">): boolean {
  return outcome !== "stopped" && receipt !== undefined;
}

/** With no mark either way, a turn that ended without the person's say counts. */
export function isUnread({ state: { unread, lastOutcome }, extra }: Conversation): boolean {
  return !extra.archived && (unread ?? (lastOutcome === "interrupted" || lastOutcome === "paused"));
}

/** Whether nothing more happens in the conversation until a person acts, and nothing waits for their answer. */
export function isAtRest({ status, state }: Conversation): boolean {
  return status !== "running" && state.waiting === 0 && (state.resumesAt === undefined || state.unresolved > 0);
}

/** Steering messages go first. Nothing goes while the first is being edited. */
export function nextInQueue({ queue }: ConversationState): QueuedMessage | undefined {
  const message = queue.find(({ steer }) => steer) ?? queue[0];
  return message?.editingSince === undefined ? message : undefined;
}

function withoutDialog({ dialog, waiting }: ConversationState): Partial<ConversationState> {
  return dialog ? { dialog: undefined, waiting: waiting - 1 } : {};
}

function statusAfter(outcome: RunOutcome | null): Conversation["status"] {
  if (outcome === null) return "pending";
  return outcome === "failed" || outcome === "interrupted" ? "error" : "finished";
}

export function startRun({
  runId: id,
  conversationId,
  turn,
  kind,
  seq,
  askedIn,
  rights,
  at,
}: EventOf<"run.started">): Run | undefined {
  if (!id || turn === undefined) return undefined;
  return {
    id,
    conversationId,
    turn,
    kind,
    seq,
    askedIn,
    rights,
    startedAt: at,
    endedAt: null,
    outcome: null,
    usage: NO_USAGE,
    unattendedDenials: 0,
  };
}

/** Returns the same object when the event changes nothing in it. */
export function reduceRun(run: Run, event: Event): Run {
  switch (event.type) {
    case "run.ended":
      return {
        ...settleRetry(run),
        endedAt: event.at,
        outcome: event.outcome,
        steered: event.steered,
        end: event.end,
        failure: event.failure,
        changes: event.changes,
        receipt: event.receipt,
      };
    case "changes.rewound":
      return { ...run, rewound: event.paths };
    case "llm/request":
      return { ...(event.subagent ? run : settleRetry(run)), usage: addAttempt(run.usage, event.attempt) };
    case "usage.priced":
      return { ...run, usage: addLaterCosts(run.usage, event.costs) };
    case "llm/retry": {
      const { retry, maxRetries, delayMs, layer, failure, policyKey, at } = event;
      return { ...run, retry: { retry, maxRetries, delayMs, layer, failure, policyKey, at, pending: true } };
    }
    case "call.settled": {
      const wentUnanswered = [event, ...(event.further ?? [])].some(({ decision }) => decision?.by === "unattended");
      return wentUnanswered ? { ...run, unattendedDenials: run.unattendedDenials + 1 } : run;
    }
    default:
      return run;
  }
}

function settleRetry(run: Run): Run {
  return run.retry?.pending ? { ...run, retry: { ...run.retry, pending: false } } : run;
}
