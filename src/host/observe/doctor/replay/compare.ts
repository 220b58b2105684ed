import { z } from "zod";
import type { EffectState } from "../../../../protocol/effects.ts";
import { Event, EventBody } from "../../../../protocol/events.ts";
import type { ConversationId, MessageId, RunId } from "../../../../protocol/ids.ts";
import { replayAll } from "../../../../protocol/reducer/replay.ts";
import type { Inspection } from "../../../store/inspection.ts";

const EVENTS_AT_ONCE = 2000;
const KNOWN_TYPES = new Set<string>(EventBody.options.map(({ shape }) => shape.type.value));

export interface Comparison {
  events: number;
  /** Each names a row and a field, and never a value. */
  differences: string[];
}

/** Replays one conversation, and holds every branch's messages, the runs, the approvals and the ledger against it. */
export function compareConversation(stored: Inspection, id: ConversationId): Comparison {
  const comparison: Comparison = { events: 0, differences: [] };
  const effects = new Map<string, EffectState>();

  function* readEvents(): Iterable<Event> {
    for (let seq = 0, more = true; more; ) {
      const page = stored.eventsAfter(id, seq, EVENTS_AT_ONCE);
      more = page.length === EVENTS_AT_ONCE;
      for (const event of page) {
        seq = event.seq;
        comparison.events++;
        // A later release may have added types, which every reader passes over.
        const issue = KNOWN_TYPES.has(event.type) && Event.safeParse(event).error?.issues[0];
        if (issue)
          comparison.differences.push(`event ${seq} (${event.type}): ${z.core.toDotPath(issue.path)} is not valid`);
        if ("operationId" in event && event.operationId) {
          effects.set(event.operationId, event.type === "call.started" ? "started" : event.state);
        }
        yield event;
      }
    }
  }

  function compare(row: string, replayed: unknown, kept: unknown): void {
    const difference = describeDifference(replayed, kept);
    if (difference) comparison.differences.push(`${row}: ${difference}`);
  }

  const replayed = replayAll(readEvents());
  compare("the conversation", replayed?.conversation, stored.conversations.get(id));
  if (!replayed) return comparison;

  const { messages, runs, approvals } = replayed;
  for (const key of new Set([...messages.keys(), ...stored.idsIn("messages", id)] as MessageId[])) {
    compare(`message ${key}`, messages.get(key), stored.messages.get(key));
  }
  for (const key of new Set([...runs.keys(), ...stored.idsIn("runs", id)] as RunId[])) {
    compare(`run ${key}`, runs.get(key), stored.runs.get(key));
  }
  compare("the waiting approvals", approvals, stored.approvals.waiting(id));

  const ledger = new Map<string, EffectState>(
    stored.effects({ conversationId: id }).map((row) => [row.operationId, row.state]),
  );
  for (const key of new Set([...effects.keys(), ...ledger.keys()]))
    compare(`effect ${key}`, effects.get(key), ledger.get(key));
  return comparison;
}

function describeDifference(replayed: unknown, kept: unknown): string | undefined {
  const path = findDifference(replayed, kept);
  if (!path) return undefined;
  if (replayed === undefined) return "no event makes it";
  if (kept === undefined) return "its row is missing";
  return `${z.core.toDotPath(path) || "its state"} differs`;
}

/** The path of the first. A field that is undefined is the same as none, as it is once stored. */
function findDifference(one: unknown, other: unknown): string[] | undefined {
  if (!isRecord(one) || !isRecord(other)) return one === other ? undefined : [];

  for (const key of new Set([...Object.keys(one), ...Object.keys(other)])) {
    const below = findDifference(one[key], other[key]);
    if (below) return [key, ...below];
  }
  return undefined;
}

function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null;
}
