import { create } from "zustand";
import type { Snapshot } from "../../protocol/conversations.ts";
import type { Event, Live } from "../../protocol/events.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { ConversationId, MessageId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import { reduce, reduceLive } from "../../protocol/reducer/snapshot.ts";
import { call, failureOf } from "./connection/api.ts";
import { send } from "./connection/socket.ts";

const PAGE_MESSAGES = 100;
const SEEKING_PAGE_MESSAGES = 1000;
const AUDITED = /^(call|approval|effect|alert|rewind|job)\.|^(run\.ended|llm\/retry)$/;

interface Followed {
  conversationId?: ConversationId;
  snapshot?: Snapshot;
  failure?: Failure;
  /** Why the end of the run could not be stored. The snapshot still has it running. */
  fault?: Failure;
  /** These rise when what the page has fetched beside the snapshot is out of date. */
  auditRevision?: number;
  hostsRevision?: number;
  jobsRevision?: number;
  rewindRevision?: number;
  branchRevision?: number;
  /** Given while the newest page is being fetched. What arrives meanwhile may be missing from that page. */
  loading?: { done: Promise<void>; arrived: Event[] };
}

/** The conversation on screen, as of the last animation frame. */
export const useFollowed = create<Followed>(() => ({}));

/** Ahead of the store by up to a frame. Each visit has its own object, by which a late reply is recognised. */
let latest: Followed = {};
let frameRequested = false;

export async function follow(conversationId: ConversationId): Promise<void> {
  if (latest.conversationId === conversationId && latest.snapshot && !latest.failure) return;

  latest = { conversationId };
  publish();
  await loadNewest();
}

/** What is on screen stays until the page is there. */
export async function loadNewest(): Promise<void> {
  const visit = latest;
  const { conversationId } = visit;
  if (!conversationId) return;

  visit.loading ??= { done: fetchNewest(visit, conversationId), arrived: [] };
  while (latest === visit && visit.loading) await visit.loading.done;
}

async function fetchNewest(visit: Followed, conversationId: ConversationId): Promise<void> {
  try {
    visit.snapshot = await call("getConversation", { params: { conversationId }, query: { limit: PAGE_MESSAGES } });
  } catch (error) {
    visit.failure = failureOf(error);
  }
  if (latest !== visit) return;

  const arrived = visit.loading?.arrived ?? [];
  visit.loading = undefined;
  if (!visit.failure) {
    for (const event of arrived) applyEvent(event);
    resumeFollowing();
  }
  publish();
}

export function unfollow(): void {
  latest = {};
  publish();
  send({ kind: "unfollow" });
}

/** Asks for every event after the last one applied, so that a dropped connection leaves no gap. */
export function resumeFollowing(): void {
  const { conversationId, snapshot, failure } = latest;
  if (!conversationId) return;

  if (failure) void follow(conversationId);
  else if (snapshot) send({ kind: "follow", conversationId, afterSeq: snapshot.seq });
}

export function applyFrame(frame: Live | { kind: "event"; event: Event }): void {
  const { snapshot } = latest;
  if (!snapshot) return;

  const { conversationId } = frame.kind === "event" ? frame.event : frame;
  if (conversationId !== snapshot.conversation.id) return;

  if (frame.kind === "event") applyEvent(frame.event);
  else if (frame.kind === "fault") latest.fault = frame.failure;
  else if (frame.kind === "jobs") latest.jobsRevision = (latest.jobsRevision ?? 0) + 1;
  else latest.snapshot = reduceLive(snapshot, frame);
  if (frameRequested) return;

  frameRequested = true;
  requestAnimationFrame(() => {
    frameRequested = false;
    publish();
  });
}

function applyEvent(event: Event): void {
  if (event.type.startsWith("rewind.")) latest.rewindRevision = event.seq;
  if (event.type.startsWith("job.")) latest.jobsRevision = (latest.jobsRevision ?? 0) + 1;
  if (event.type === "hosts.contacted") latest.hostsRevision = event.seq;
  if (AUDITED.test(event.type)) latest.auditRevision = event.seq;
  if (event.type === "branch.changed" || event.type === "run.ended") latest.branchRevision = event.seq;
  if (event.type === "run.ended") latest.fault = undefined;

  if (latest.loading) {
    latest.loading.arrived.push(event);
    return;
  }

  const next = latest.snapshot && reduce(latest.snapshot, event);
  if (next?.hasEarlier && next.messages.length === 0) void loadNewest();
  else latest.snapshot = next;
}

export async function loadEarlier(): Promise<void> {
  await prependPage(latest, PAGE_MESSAGES);
  publish();
}

/** Pages back as far as a message. Gives nothing if it is not on the current branch. */
export async function loadBackTo(messageId: MessageId): Promise<Message | undefined> {
  const visit = latest;
  const find = (): Message | undefined => visit.snapshot?.messages.find(({ id }) => id === messageId);

  while (latest === visit && !find() && visit.snapshot?.hasEarlier) await prependPage(visit, SEEKING_PAGE_MESSAGES);
  publish();
  return latest === visit ? find() : undefined;
}

async function prependPage(visit: Followed, limit: number): Promise<void> {
  const first = visit.snapshot?.messages[0];
  if (!first) return;

  const page = await call("getConversation", {
    params: { conversationId: first.conversationId },
    query: { before: first.seq, limit },
  });
  const { snapshot } = visit;
  if (snapshot?.messages[0]?.id !== first.id) return;

  const known = new Set(snapshot.runs.map(({ id }) => id));
  visit.snapshot = {
    ...snapshot,
    messages: [...page.messages, ...snapshot.messages],
    runs: [...page.runs.filter(({ id }) => !known.has(id)), ...snapshot.runs],
    hasEarlier: page.hasEarlier,
  };
}

function publish(): void {
  useFollowed.setState({ ...latest }, true);
}
