import type { Conversation } from "../../protocol/conversations.ts";
import type { Event, EventBody } from "../../protocol/events.ts";
import type { Origin, Tables } from "./store.ts";

const BRIEF_CHARS = 300;
/** A subagent has these exactly as its parent does, also when they change while it works. */
const INHERITED = ["sessionMode", "network", "env", "allow", "attachedDirs"];

type Relayed = [Origin, EventBody];

/**
 * The events that follow from this one in other conversations of its team, and commit with it. So whatever reads a
 * parent's log or state, such as a budget, the inbox or a terminal, covers its subagents too.
 */
export function relaysOf(tables: Tables, event: Event, conversation: Conversation): Relayed[] {
  const { id, name, extra } = conversation;
  if (!extra.parent) {
    const body = conversation.state.subagents && forSubagents(event);
    return body ? tables.conversations.subagentsOf(conversation).map(({ id }) => [{ conversationId: id }, body]) : [];
  }

  const to = { conversationId: extra.parent.id, subagent: { id, name } };
  if (event.type === "usage.priced") {
    // A request counts in the parent's run that was going then, where it is the very next event.
    const costs = event.costs.map(({ seq, cost }) => ({ cost, as: tables.events.after(to.conversationId, seq, 1)[0] }));
    return costs.map(({ cost, as }) => [
      { ...to, runId: as?.runId },
      { type: event.type, costs: [{ seq: as?.seq ?? 0, cost }] },
    ]);
  }

  const body = forParent(event);
  const run = body && tables.runs.last(to.conversationId);
  return run ? [[{ ...to, at: event.at, runId: run.id, turn: run.turn }, body]] : [];
}

/** An approval ends in the conversation that asked, also if that is done through its parent. */
export function ownerOf(tables: Tables, origin: Origin, body: EventBody): Origin {
  const asker = body.type === "approval.ended" ? tables.approvals.askerOf(body.approvalId) : undefined;
  if (!asker || asker === origin.conversationId) return origin;

  const run = tables.runs.last(asker);
  return { conversationId: asker, runId: run?.id, turn: run?.turn };
}

function forSubagents(event: Event): EventBody | undefined {
  // It takes back the answers that no call has used yet.
  if (event.type === "resume.canceled") return { type: event.type };
  if (event.type !== "conversation.changed") return undefined;

  const inherited = Object.entries(event.extra ?? {}).filter(([key]) => INHERITED.includes(key));
  return inherited.length > 0 ? { type: event.type, extra: Object.fromEntries(inherited) } : undefined;
}

function forParent(event: Event): EventBody | undefined {
  const { seq, at, conversationId, runtimeId, generation, runId, turn, ...body } = event;
  const brief = (text: string): string => text.slice(0, BRIEF_CHARS).toWellFormed();

  switch (body.type) {
    case "approval.requested":
    case "approval.ended":
    case "effect.resolved":
    case "hosts.contacted":
      return body;
    case "llm/request":
      return { ...body, purpose: "subagent" };
    case "call.started": {
      const { preview, evidence, checkpoints, target, ...call } = body;
      return { ...call, target: target && brief(target) };
    }
    case "call.settled": {
      const { preview, checkpoints, target, output, ...call } = body;
      return { ...call, target: target && brief(target), output: body.state === "completed" ? "" : brief(output) };
    }
    default:
      return undefined;
  }
}
