import type { RewindWhat } from "../../../protocol/changes.ts";
import { type Conversation, ThinkingLevel } from "../../../protocol/conversations.ts";
import { holdsWork } from "../../../protocol/draft-work.ts";
import { describeFailure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { MODE_LABELS, Mode } from "../../../protocol/permission.ts";
import { countOf } from "../../../protocol/receipt-text.ts";
import { usageError } from "../../command.ts";
import { describeApplied, describeReview, describeSize, describeUndone } from "../../drafts/report.ts";
import { describePreview, section } from "../../rewind/report.ts";
import { drawReceipt } from "../../run/receipt.ts";
import { formatTokens } from "../../terminal/figures.ts";
import { paint } from "../../terminal/output.ts";
import { exactLine, shorten } from "../../terminal/text.ts";
import { type ChatCommand, COMMANDS } from "../commands.ts";
import { type Choice, choose, confirm, type Option, page, pick } from "./panels.ts";
import { drawPatch, drawWhole, hang } from "./rows.ts";
import type { Session } from "./session.ts";
import { addModel } from "./setup.ts";

const LISTED_CONVERSATIONS = 300;

const MODE_DETAILS: Record<Mode, string> = {
  default: "asks before edits and commands",
  auto_edit: "edits unasked, and asks before commands",
  auto: "works unasked inside the sandbox",
  plan: "only reads, and proposes a plan",
  yolo: "never asks",
};

/** The commands of every chat, and those that need a screen. */
export const SCREEN_COMMANDS: Map<string, ChatCommand<Session>> = new Map([
  ...COMMANDS,
  ...Object.entries<ChatCommand<Session>>({
    model: orPicked("model", pickModel),
    mode: orPicked("mode", pickMode),
    thinking: orPicked("thinking", ({ stage, snapshot }) => {
      const current = snapshot.conversation.extra.thinking ?? "medium";
      const levels = ThinkingLevel.options.map((level) => ({
        label: level,
        answer: level,
        isCurrent: level === current,
      }));
      return stage.ask(pick("Thinking", levels));
    }),
    new: { summary: "start a new conversation in this folder", run: (session) => session.startAnother({}) },
    resume: { summary: "go to another conversation", run: pickConversation },
    agent: { summary: "start a new conversation with another agent", run: pickAgent },
    inbox: { summary: "go to what needs you", run: pickFromInbox },
    rewind: { summary: "take turns back, after a preview", run: rewind },
    draft: { summary: "review, apply or discard a draft, or start one", run: pickDraft },
    subagents: { summary: "read what a subagent did", run: pickSubagent },
    memory: { summary: "read and edit what the agent remembers", run: editMemory },
    receipt: {
      summary: "show all that the last turn did",
      async run({ api, id, stage }) {
        const receipt = await api.getReceipt({ params: { conversationId: id }, query: {} });
        stage.say(drawReceipt(receipt, "whole"), "reset");
      },
    },
    page: { summary: "go on in the page, also in mid-turn", run: (session) => session.leave("page") },
  }),
]);

/** With no argument, the command offers a list. */
function orPicked(name: string, ask: (session: Session) => Promise<string | undefined>): ChatCommand<Session> {
  const command = COMMANDS.get(name) as ChatCommand;
  return {
    ...command,
    async run(session, typed) {
      const value = typed || (await ask(session));
      if (value) await command.run(session, value);
    },
  };
}

async function pickModel(session: Session): Promise<string | undefined> {
  const { type, extra } = session.snapshot.conversation;
  const { routes, agents } = await session.readHost();
  const agent = agents.find(({ id }) => id === type);
  const current = `${extra.model.id}/${extra.model.useModel}`;

  const usable = routes.filter(
    ({ enabled, problem, platform }) => enabled && !problem && !agent?.refusedPlatforms?.includes(platform),
  );
  const models = (agent?.ownModels ? [] : usable).flatMap(({ models }) => models);
  const options: Option<string | null>[] = models.map(({ ref, contextWindow, cost }) => ({
    label: ref,
    detail: `${formatTokens(contextWindow)} tokens${cost ? ` · $${cost.input} in, $${cost.output} out` : ""}`,
    answer: ref,
    isCurrent: ref === current,
  }));
  if (agent?.signIn) options.push({ label: "own/default", detail: "the agent's own sign-in", answer: "own/default" });

  const chosen = await session.stage.ask(pick("Model", [...options, { label: "Add a model…", answer: null }]));
  if (chosen !== null) return chosen;
  return addModel(session.api, session.stage).finally(() => session.readHost());
}

async function pickMode(session: Session): Promise<string | undefined> {
  const current = session.snapshot.conversation.extra.sessionMode;
  const modes = [...session.modes(), ...Mode.options.filter((mode) => mode === "yolo")];
  const options = modes.map((mode) => ({
    label: MODE_LABELS[mode],
    detail: MODE_DETAILS[mode],
    answer: mode,
    isCurrent: mode === current,
  }));
  return session.stage.ask(pick("Mode", options));
}

async function pickOne<Answer>({ stage }: Session, title: string, options: Option<Answer>[], whenEmpty: string) {
  if (options.length > 0) return stage.ask(pick(title, options));
  stage.say(whenEmpty);
  return undefined;
}

/** Those of this folder come first. */
async function pickConversation(session: Session): Promise<void> {
  const isHere = ({ extra }: Conversation): boolean => (extra.draft?.folder ?? extra.workspace) === session.folder;
  const all = await session.api.listConversations({ query: { limit: LISTED_CONVERSATIONS } });
  const others = all.filter(({ id, status, extra }) => id !== session.id && status !== "pending" && !extra.archived);

  const options = others
    .toSorted((one, other) => Number(isHere(other)) - Number(isHere(one)))
    .map((conversation) => {
      const { id, name, status, state, extra, updatedAt } = conversation;
      const activity = state.waiting > 0 ? "needs you" : status === "running" ? "running" : describeAge(updatedAt);
      const facts = [activity, extra.sessionMode === "yolo" && "YOLO", !isHere(conversation) && extra.workspace];
      return { label: name, detail: facts.filter(Boolean).join(" · "), answer: id };
    });
  const id = await pickOne(session, "Conversations", options, "There is no other conversation.");
  if (id) await session.goTo(id);
}

function describeAge(at: number): string {
  const minutes = Math.max(Math.round((Date.now() - at) / 60_000), 0);
  if (minutes < 60) return `${minutes} min ago`;
  return minutes < 48 * 60 ? `${Math.round(minutes / 60)} h ago` : `${Math.round(minutes / (24 * 60))} days ago`;
}

async function pickAgent(session: Session): Promise<void> {
  const options = (await session.readHost()).agents.map((agent) => ({
    label: agent.name,
    detail: agent.problem?.message,
    answer: agent,
    isCurrent: agent.id === session.snapshot.conversation.type,
  }));
  const agent = await session.stage.ask(pick("A new conversation with", options));
  if (agent?.problem) throw usageError(describeFailure(agent.problem));
  if (agent) await session.startAnother({ agent: agent.id, model: undefined });
}

async function pickFromInbox(session: Session): Promise<void> {
  const items = await session.api.listInbox({});
  const options = items.map((item) => ({ label: item.name, detail: `${item.kind} · ${item.summary}`, answer: item }));
  const item = await pickOne(session, "Inbox", options, "Nothing needs you.");
  if (!item) return;

  if (item.conversationId) await session.goTo(item.conversationId);
  else session.stage.say([item.name, item.summary, item.failure?.hint].filter(Boolean).join("\n"), "yellow");
}

async function pickSubagent(session: Session): Promise<void> {
  const { api, stage } = session;
  const subagents = await api.listSubagents({ params: { conversationId: session.id } });
  const options = subagents.map(({ id, name, status, extra }) => ({
    label: name,
    detail: `${extra.parent?.type} · ${status}`,
    answer: id,
  }));
  const conversationId = await pickOne(session, "Subagents", options, "This conversation has had no subagent.");
  if (!conversationId) return;

  const snapshot = await api.getConversation({ params: { conversationId }, query: { limit: 1000 } });
  const title = exactLine(shorten(snapshot.conversation.name, 24));
  await stage.ask(page(title, (width) => drawWhole(snapshot, width), "top"));
}

async function editMemory(session: Session): Promise<void> {
  const { api, stage } = session;
  const folder = session.snapshot.conversation.extra.ownWorkspace ? undefined : session.folder;
  const options = (await api.listMemory({ query: { folder } })).map((memory) => ({
    label: memory.target === "user" ? "About you" : "About this folder",
    detail: memory.text || "nothing yet",
    answer: memory,
  }));
  const memory = await stage.ask(pick("Edit a memory", options));
  if (!memory) return;

  let { text } = memory;
  do {
    text = await session.edit(text, "memory.md");
    if (text === memory.text.trim()) return;

    const body = { target: memory.target, folder, text, base: memory.text };
    const isSaved = await session.attempt(() => api.saveMemory({ body }));
    if (isSaved) return stage.say("Saved, for the conversations that start from now on.");
  } while (await stage.ask(confirm("Your text is not saved", [], "open it again")));
}

async function rewind(session: Session): Promise<void> {
  const { api, stage, snapshot } = session;
  const params = { conversationId: session.id };
  const turns = new Map(snapshot.runs.map(({ turn, askedIn }) => [turn, askedIn]));
  const options: Option<number | "undo">[] = Array.from(turns, ([turn, askedIn]) => {
    const asked = snapshot.messages.find(({ id }) => id === askedIn);
    return { label: `${turn}. ${asked?.type === "text" ? shorten(asked.content.content, 200) : ""}`, answer: turn };
  }).reverse();
  if (snapshot.conversation.state.undoable) options.push({ label: "Undo the latest rewind", answer: "undo" });

  const turn = await pickOne(session, "Rewind to before", options, "There is no turn to take back.");
  if (turn === undefined) return;
  const parts: Choice<RewindWhat>[] = [
    { key: "b", label: "both files and conversation", answer: "both" },
    { key: "f", label: "only the files", answer: "files" },
    { key: "c", label: "only the conversation", answer: "conversation" },
  ];
  const what = turn === "undo" ? "both" : await stage.ask(choose("Take back what?", [], parts));
  if (!what) return;

  const goal = turn === "undo" ? { undo: true as const } : { turn, what };
  const preview = await api.previewRewind({ params, body: goal });
  const [title = "", ...lines] = describePreview(goal, preview, { overwrite: [], keep: [] }).trimEnd().split("\n");
  const conflicts = preview.files.flatMap(({ path, conflict }) => (conflict ? path : []));
  const choices: Choice<string[] | undefined>[] = [
    { key: "y", label: "go ahead", answer: [] },
    ...(conflicts.length > 0
      ? [{ key: "o", label: 'also overwrite the files marked "leave"', answer: conflicts }]
      : []),
    { key: "n", label: "cancel", answer: undefined },
  ];
  // The lines that begin so name flags of `belay rewind`.
  const overwrite = await stage.ask(
    choose(
      title,
      lines.filter((line) => !line.startsWith("--")),
      choices,
    ),
  );
  if (!overwrite) return;

  const { restored, left, failed } = await api.rewind({
    params,
    body: { goal, fingerprint: preview.fingerprint, overwrite },
  });
  const outcome = failed.length > 0 ? "Not finished" : turn === "undo" ? "Undone" : "Rewound";
  const report = [...section("Left as they were:", left), `${outcome}: ${countOf(restored.length, "file")} changed.`];
  await session.settled();
  stage.say(report.join("\n"), left.length > 0 ? "yellow" : "dim");
  if (outcome === "Rewound" && what !== "files" && stage.composer.isEmpty) stage.composer.text = preview.text;
}

async function pickDraft(session: Session): Promise<void> {
  const own = session.snapshot.conversation.state.draft;
  if (holdsWork(own)) return reviewDraft(session, session.id);

  const drafts = await session.api.listDrafts({ query: { folder: session.folder } });
  const options: Option<ConversationId | "new" | "undo">[] = drafts.map((draft) => ({
    label: draft.name,
    detail: draft.running ? "running" : describeSize(draft),
    answer: draft.id,
  }));
  options.push({ label: "Start a new draft", detail: "the agent works on a private copy", answer: "new" });
  if (own?.canUndo) options.push({ label: "Undo the last apply", answer: "undo" });

  const chosen = await session.stage.ask(pick("Drafts of this folder", options));
  if (chosen === "new") await session.startAnother({ draft: true });
  else if (chosen === "undo") {
    session.stage.say(describeUndone(await session.api.undoApply({ params: { conversationId: session.id } })));
  } else if (chosen) await reviewDraft(session, chosen);
}

async function reviewDraft(session: Session, conversationId: ConversationId): Promise<void> {
  const { api, stage } = session;
  const params = { conversationId };
  const review = await api.getDraft({ params });
  const [title = "", ...lines] = describeReview(review).trimEnd().split("\n");

  async function showDiff(): Promise<void> {
    const drawn = (await api.getDraftDiffs({ params })).flatMap(({ path, patch, note }) => [
      paint("bold", exactLine(path)),
      ...(note ? [paint("yellow", exactLine(note))] : []),
      ...drawPatch(patch.split("\n").filter(Boolean), path),
      "",
    ]);
    let wrapped = { width: 0, lines: drawn };
    const draw = (width: number): string[] => {
      if (wrapped.width !== width) wrapped = { width, lines: drawn.flatMap((line) => hang(line, width)) };
      return wrapped.lines;
    };
    await stage.ask(page("Draft", draw, "top"));
    await reviewDraft(session, conversationId);
  }

  async function apply(allowProtected: boolean): Promise<void> {
    const result = await api.applyDraft({ params, body: { fingerprint: review.fingerprint, allowProtected } });
    stage.say(describeApplied(result, conversationId), "reset");
  }

  async function resolve(): Promise<void> {
    if (conversationId !== session.id) await session.goTo(conversationId);
    await session.attend(() => api.resolveDraft({ params }));
  }

  async function discard(): Promise<void> {
    if (!(await stage.ask(confirm("Discard these changes?", lines, "discard them")))) return;
    await api.discardDraft({ params });
    stage.say("Discarded. Your folder is as it was.");
  }

  const hasProtected = review.changes.some((file) => file.protected);
  const hasConflicts = review.changes.some(({ merge }) => merge === "conflict");
  const actions = [
    { key: "d", label: "read the diff", answer: showDiff },
    { key: "a", label: "apply it to your folder", answer: () => apply(false) },
    hasProtected && { key: "p", label: "apply it, with its protected files", answer: () => apply(true) },
    hasConflicts && { key: "r", label: "have the agent settle the conflicts", answer: resolve },
    conversationId !== session.id && {
      key: "g",
      label: "go to its conversation",
      answer: () => session.goTo(conversationId),
    },
    { key: "x", label: "discard it", answer: discard },
  ];
  const action = await stage.ask(
    choose(
      title,
      lines,
      actions.filter((choice) => choice !== false),
    ),
  );
  await action?.();
}
