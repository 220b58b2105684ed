import { type Conversation, ThinkingLevel } from "../../../protocol/conversations.ts";
import { describeFailure } from "../../../protocol/failure.ts";
import { MODE_LABELS, Mode } from "../../../protocol/permission.ts";
import { usageError } from "../../command.ts";
import { drawReceipt } from "../../run/receipt.ts";
import { formatTokens } from "../../terminal/figures.ts";
import { exactLine, shorten } from "../../terminal/text.ts";
import { type ChatCommand, COMMANDS } from "../commands.ts";
import { pickDraft } from "./drafts.ts";
import { cycledModes } from "./modes.ts";
import { confirm, type Option, page, pick } from "./panels.ts";
import { rewind } from "./rewind.ts";
import { drawWhole } from "./rows.ts";
import type { Session } from "./session.ts";
import { addModel } from "./setup.ts";

const LISTED_CONVERSATIONS = 300;

const MODE_DETAILS: Record<Mode, string> = {
  default: "asks before it reads, edits or runs anything",
  auto_edit: "edits unasked, and asks before commands",
  auto: "works unasked inside the sandbox",
  plan: "only reads, and proposes a plan",
  yolo: "reads, edits and runs commands unasked",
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
    expand: {
      summary: "print whole output, diffs and thinking from now on, or stop that",
      run(session) {
        session.expandsRows = !session.expandsRows;
        session.say(
          session.expandsRows ? "Rows are expanded from now on. /expand ends that." : "Rows are brief again.",
        );
      },
    },
    memory: { summary: "read and edit what the agent remembers", run: editMemory },
    receipt: {
      summary: "show all that the last turn did",
      async run({ api, id, stage }) {
        const receipt = await api.getReceipt({ params: { conversationId: id }, query: {} });
        stage.say(drawReceipt(receipt, "whole"), "reset");
      },
    },
    page: { summary: "go on in the app, also in mid-turn", run: (session) => session.leave("page") },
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
  const modes = [...cycledModes(session), ...Mode.options.filter((mode) => mode === "yolo")];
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
    detail: agent.problem?.message ?? agent.id,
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
