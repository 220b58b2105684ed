import { existsSync } from "node:fs";
import { cp, lstat } from "node:fs/promises";
import type { Conversation } from "../../../protocol/conversations.ts";
import { conflict, notFound } from "../../../protocol/failure.ts";
import { type ConversationId, type MessageId, newId } from "../../../protocol/ids.ts";
import type { Forked, ForkRequest } from "../../../protocol/library.ts";
import type { Message, MessageBody } from "../../../protocol/messages.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { requireAbility } from "../../agents/driver.ts";
import { type ConversationFolders, conversationFolders } from "../../base/home.ts";
import { movePaths } from "../../base/paths.ts";
import type { Store } from "../../store/store.ts";
import { type BranchPoint, findMessage, noteOfLaterChanges, notesOfJobs, pointBefore } from "../branches.ts";
import type { ConversationParts } from "../conversations.ts";
import { refuseIfSubagent } from "../runs.ts";
import { type CopiedMessage, type CopiedRun, type Copy, createCopy } from "./copy.ts";

const STILL_RUNNING = say("conversations.turnRunning");

export async function fork(parts: ConversationParts, id: ConversationId, request: ForkRequest): Promise<Forked> {
  const { store, runner, jobs } = parts;
  refuseIfSubagent(store.conversation(id));
  if (!store.conversation(id).extra.ownWorkspace) return forkNow(parts, id, request);

  // The folder is copied with the host's rights, so no command may change it meanwhile.
  return runner.exclusively(id, () => {
    if (jobs.list(id).some(({ status }) => status === "running")) {
      throw conflict(say("conversations.jobInFolder"));
    }
    return forkNow(parts, id, request);
  });
}

async function forkNow(parts: ConversationParts, id: ConversationId, request: ForkRequest): Promise<Forked> {
  const { messageId, where } = request;
  const { home, store, runtimes } = parts;
  const source = store.conversation(id);
  const driver = runtimes.driver(source.type);
  requireAbility(driver, "branch");

  // A fork has no ledger, so it would escape the hold that such a call puts on the conversation.
  if (source.state.unresolved > 0) {
    const hint = say("conversations.resolveFirst");
    throw conflict(say("conversations.forkMayRepeat"), hint);
  }

  const message = findMessage(store, id, messageId);
  if (where === "before" && message.position !== "right") {
    throw conflict(say("conversations.forkAtInstead"));
  }

  const point = where === "before" ? pointBefore(store, driver, message) : pointAt(store, message);
  const copy = copyUpTo(store, source, point, request.mark);
  const from = conversationFolders(home, id);
  const conversation = await createCopy(parts, async (forkId) => {
    const to = conversationFolders(home, forkId);
    await copyFolders(from, to);
    return movePaths(copy, { from: [from.root], to: to.root });
  });
  if (source.extra.draft) await (await parts.places.drafts()).copy(id, conversation.id);
  if (where === "at" || message.type !== "text") return { conversation };

  const { content: text, attachedFiles: files = [], attachedDirs: folders = [] } = message.content;
  const move = { from: [from.root], to: conversationFolders(home, conversation.id).root };
  return { conversation, draft: movePaths({ text, files, folders }, move) };
}

function pointAt(store: Store, message: Message): BranchPoint {
  const run = message.runId && store.runs.get(message.runId);
  if (!run) throw notFound(say("conversations.noRun"));

  if (message.position === "right") {
    const agentPosition = store.entries.ofMessage(message.id)?.entry.id;
    if (!agentPosition) throw conflict(STILL_RUNNING);
    const lastOutcome = run.kind === "reply" ? "stopped" : "finished";
    return { lastMessageId: message.id, turn: run.turn, lastOutcome, agentPosition };
  }

  if (!run.end) throw conflict(STILL_RUNNING);
  const last = store.messages.lastOfRun(message.conversationId, run.id) ?? message;
  return { lastMessageId: last.id, turn: run.turn, ...run.end };
}

function copyUpTo(
  store: Store,
  { id, name, type, extra, state }: Conversation,
  point: BranchPoint,
  mark = "fork",
): Copy {
  const messages = store.messages.pathTo(point.lastMessageId);
  const newIds = new Map(messages.map((message) => [message.id, newId<MessageId>()]));
  const renamed = (old: MessageId | null): MessageId | null => (old && newIds.get(old)) ?? null;

  const runs: CopiedRun[] = [];
  for (const [runId, members] of Map.groupBy(messages, (message) => message.runId)) {
    const run = runId && store.runs.get(runId);
    if (!run) continue;

    const { turn, kind, outcome, end, failure } = run;
    const isWhole = members.at(-1)?.id !== point.lastMessageId || members.at(-1)?.position !== "right";
    const cut = { lastOutcome: point.lastOutcome ?? "stopped", agentPosition: point.agentPosition };
    runs.push({
      turn,
      kind,
      askedIn: renamed(run.askedIn) as MessageId,
      after: runs.at(-1)?.messages.at(-1)?.messageId ?? null,
      messages: members.map((message) => copyMessage(message, renamed(message.id) as MessageId)),
      ...(isWhole && outcome && end ? { outcome, end, failure } : { outcome: cut.lastOutcome, end: cut }),
    });
  }

  const {
    pinned: _pinned,
    archived: _archived,
    sessionId: _sessionId,
    lastTokenUsage: _usage,
    comparison: _comparison,
    ...kept
  } = extra;
  return {
    name: name.endsWith(` (${mark})`) ? name : `${name} (${mark})`,
    agent: type,
    extra: kept,
    runs,
    entries: [...store.entries.upFrom(id, point.agentPosition)]
      .reverse()
      .map(({ entry, messageId }) => ({ entry, messageId: renamed(messageId) })),
    point: { ...point, lastMessageId: renamed(point.lastMessageId) },
    notes: state.notes.concat(
      noteOfLaterChanges(store, id, point.lastMessageId) ?? [],
      notesOfJobs(store, id, point, true),
    ),
  };
}

function copyMessage(message: Message, messageId: MessageId): CopiedMessage {
  const { createdAt: at, msgId, position, status, route, model, type } = message;
  // The ledger's rows, and the files that an alert offers to restore, stay with the original.
  const content =
    message.type === "tool_group"
      ? message.content.map((call) => ({ ...call, operationId: undefined, alert: undefined }))
      : message.content;
  const body = { type, content } as MessageBody;
  return { at, messageId, msgId, position, status, body, route: route ?? undefined, model: model ?? undefined };
}

/** Links stay links. Sockets and pipes are left out. */
async function copyFolders(from: ConversationFolders, to: ConversationFolders): Promise<void> {
  async function filter(path: string): Promise<boolean> {
    const found = await lstat(path);
    return found.isFile() || found.isDirectory() || found.isSymbolicLink();
  }

  for (const folder of ["uploads", "workspace", "output"] as const) {
    if (!existsSync(from[folder])) continue;
    await cp(from[folder], to[folder], { recursive: true, verbatimSymlinks: true, preserveTimestamps: true, filter });
  }
}
