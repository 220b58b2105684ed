import type { Conversation } from "../conversations.ts";
import type { FinalState } from "../effects.ts";
import type { Event, EventOf } from "../events.ts";
import type { CallStatus, Message, ToolCall } from "../messages.ts";

const CALL_STATUS: Record<FinalState, CallStatus> = {
  completed: "Success",
  failed: "Error",
  denied: "Canceled",
  canceled: "Canceled",
  not_started: "Canceled",
  indeterminate: "Indeterminate",
};

/** `conversation` is as it stood before the event. */
export function startMessage(event: EventOf<"message.added">, conversation: Conversation): Message {
  return {
    id: event.messageId,
    conversationId: event.conversationId,
    msgId: event.msgId,
    createdAt: event.at,
    seq: event.seq,
    parentId: conversation.state.lastMessageId,
    active: true,
    position: event.position,
    status: event.status,
    runId: event.runId ?? null,
    route: event.route ?? null,
    model: event.model ?? null,
    ...event.body,
  };
}

export function reduceMessage(message: Message, event: Event): Message {
  switch (event.type) {
    case "message.delta":
      return extendText(message, event.offset, event.text);

    case "message.ended":
      if (message.type !== "thinking") return { ...message, status: event.status };
      return {
        ...message,
        status: event.status,
        content: { ...message.content, status: "done", duration: event.at - message.createdAt },
      };

    case "approval.requested":
      return event.approval.items.reduce(
        (group, { index, description, target, preview }) =>
          changeCall(group, index, { status: "Confirming", description, target, preview }),
        message,
      );

    case "approval.ended":
      // A card may outlast its calls, which a restart has settled.
      return event.indexes
        .filter((index) => message.type === "tool_group" && !message.content[index]?.state)
        .reduce((group, index) => changeCall(group, index, { status: "Executing" }), message);

    case "call.started":
      return changeCall(message, event.index, { ...callFacts(event), status: "Executing", startedAt: event.at });

    case "call.settled":
      return changeCall(message, event.index, {
        ...callFacts(event),
        status: CALL_STATUS[event.state],
        state: event.state,
        resultDisplay: event.output,
        outputFile: event.outputFile,
        pictures: event.pictures,
        exitCode: event.exitCode,
        alert: event.alert,
        further: event.further,
        sources: event.sources,
        endedAt: event.at,
      });

    case "effect.resolved":
      return changeCall(message, event.index, {
        status: CALL_STATUS[event.state],
        state: event.state,
        resolvedByPerson: true,
        personsNote: event.note,
      });

    case "task.started":
      return changeCall(message, event.index, { subagentId: event.subagentId });

    case "job.ended":
      return changeCall(message, event.index, { jobEnd: { status: event.job.status, exitCode: event.job.exitCode } });

    case "alert.restored": {
      const alert = message.type === "tool_group" ? message.content[event.index]?.alert : undefined;
      return changeCall(message, event.index, { alert: alert && { ...alert, restored: true } });
    }

    default:
      return message;
  }
}

/** Adds the part of a piece that the message lacks. A piece that would leave a gap is left for the stored one. */
export function extendText(message: Message, offset: number, piece: string): Message {
  if (message.type !== "text" && message.type !== "thinking") return message;

  const known = message.content.content;
  if (offset > known.length || offset + piece.length <= known.length) return message;

  const content = known + piece.slice(known.length - offset);
  return { ...message, content: { ...message.content, content } } as Message;
}

function callFacts({
  description,
  target,
  preview,
  decision,
  operationId,
}: EventOf<"call.started" | "call.settled">): Partial<ToolCall> {
  return { description, target, preview, decision, operationId };
}

/** A fact that the change leaves undefined keeps its value. The group is over when all its calls are. */
export function changeCall(message: Message, index: number, change: Partial<ToolCall>): Message {
  const call = message.type === "tool_group" ? message.content[index] : undefined;
  if (message.type !== "tool_group" || !call) return message;

  const known = Object.fromEntries(Object.entries(change).filter(([, value]) => value !== undefined));
  // A hook has changed the call, so the phrase of its first description no longer holds.
  const { phrases: _, ...unphrased } = call;
  const isRedescribed = change.description !== undefined && change.description !== call.description;
  const content = message.content.with(index, { ...(isRedescribed ? unphrased : call), ...known });
  return { ...message, content, status: content.every(({ state }) => state) ? "finish" : "work" };
}
