import { create } from "zustand";
import type { Snapshot } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { reduce, reduceLive } from "../../protocol/reducer/snapshot.ts";
import type { ServerFrame } from "../../protocol/socket.ts";
import { call, failureOf } from "../connection/api.ts";
import { send } from "../connection/socket.ts";

const PAGE_MESSAGES = 100;

interface Followed {
  conversationId?: ConversationId;
  snapshot?: Snapshot;
  failure?: Failure;
}

/** The conversation on screen, as of the last animation frame. */
export const useFollowed = create<Followed>(() => ({}));

/** Ahead of the store by up to a frame. Each visit has its own object, by which a late reply is recognised. */
let latest: Followed = {};
let frameRequested = false;

export async function follow(conversationId: ConversationId): Promise<void> {
  const visit: Followed = { conversationId };
  latest = visit;
  publish();

  try {
    visit.snapshot = await call("getConversation", { params: { conversationId }, query: { limit: PAGE_MESSAGES } });
  } catch (error) {
    visit.failure = failureOf(error);
  }
  if (latest !== visit) return;

  publish();
  if (visit.snapshot) resumeFollowing();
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

  if (snapshot) send({ kind: "follow", conversationId, afterSeq: snapshot.seq });
  else if (failure) void follow(conversationId);
}

export function applyFrame(frame: Extract<ServerFrame, { kind: "event" | "delta" | "output" }>): void {
  const { snapshot } = latest;
  if (!snapshot) return;

  latest.snapshot = frame.kind === "event" ? reduce(snapshot, frame.event) : reduceLive(snapshot, frame);
  if (frameRequested) return;

  frameRequested = true;
  requestAnimationFrame(() => {
    frameRequested = false;
    publish();
  });
}

export async function loadEarlier(): Promise<void> {
  const visit = latest;
  const first = visit.snapshot?.messages[0];
  if (!first) return;

  const page = await call("getConversation", {
    params: { conversationId: first.conversationId },
    query: { before: first.seq, limit: PAGE_MESSAGES },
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
  publish();
}

function publish(): void {
  useFollowed.setState({ ...latest }, true);
}
