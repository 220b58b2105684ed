import { hash } from "node:crypto";
import type { Event, EventBody } from "../../protocol/events.ts";
import type { Dialog, DialogAnswer } from "../../protocol/extensions.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Answer, Approval, ApprovalItem, Lapse } from "../../protocol/permission.ts";
import type { Text } from "../../protocol/phrases/fill.ts";
import { say } from "../../protocol/phrases/say.ts";
import { questionsOn } from "../../protocol/questions.ts";
import type { Store } from "../store/store.ts";

/** What a run can ask a person. Requests and answers are plain data. */
interface Kinds {
  approval: { request: Omit<Approval, "expiresAt"> & Partial<Pick<Approval, "expiresAt">>; answer: Answer };
  dialog: { request: Dialog; answer: DialogAnswer };
}

export type WaitKind = keyof Kinds;
export type RequestOf<Kind extends WaitKind> = Kinds[Kind]["request"];
export type AnswerOf<Kind extends WaitKind> = Kinds[Kind]["answer"];

/** How a wait ended: with the person's answer, or without one. */
export type Response<Kind extends WaitKind> =
  { answer: AnswerOf<Kind>; lapse?: undefined } | { lapse: Lapse; answer?: undefined };

/** All that sets one kind of wait apart from the others. */
interface Definition<Kind extends WaitKind> {
  opened(request: RequestOf<Kind>, expiresAt: number | null): EventBody;
  closed(request: RequestOf<Kind>, response: Response<Kind>): EventBody;
  /** Those that the store shows as open. */
  stored(store: Store, id: ConversationId): RequestOf<Kind>[];
  /** Set if the closing event holds the answer, so that any process can give it. */
  answerIn?(event: Event, request: RequestOf<Kind>): AnswerOf<Kind> | undefined;
  /** For a kind with no `answerIn`: what an answer is kept for, outside the store, once its asker has died. */
  seal?(request: RequestOf<Kind>): string;
  /** What the agent is told of an answer that comes after a restart has ended the run which asked. */
  told(request: RequestOf<Kind>, answer: AnswerOf<Kind>): string;
  /** Says what is wrong with an answer, if anything is. */
  check(request: RequestOf<Kind>, answer: AnswerOf<Kind>): Text | undefined;
  missing: Text;
  /** A notice for when nobody can be asked, unless the conversation shows that in another way. */
  unattended?(request: RequestOf<Kind>): Text;
}

export const WAIT_KINDS: { [Kind in WaitKind]: Definition<Kind> } = {
  approval: {
    opened: (request, expiresAt) => ({
      type: "approval.requested",
      messageId: request.messageId,
      approval: { ...request, expiresAt },
    }),
    closed({ id, messageId, items }, response) {
      const indexes = items.map(({ index }) => index);
      return { type: "approval.ended", approvalId: id, messageId, indexes, ...response };
    },
    stored: (store, id) => store.approvals.waiting(id),
    answerIn: (event, { id }) =>
      event.type === "approval.ended" && event.approvalId === id ? event.answer : undefined,
    told: ({ items }, answer) => items.map((item) => tellOfItem(item, answer)).join("\n"),
    check({ items }, { except, replies = [] }) {
      const asked = questionsOn({ items })?.length ?? 0;
      if (replies.length > asked) return say("approvals.wrongReplyCount", { asked, count: replies.length });

      const stray = except?.find((index) => !items.some((item) => item.index === index));
      return stray === undefined ? undefined : say("approvals.noItem", { stray });
    },
    missing: say("approvals.notWaiting"),
  },

  // A conversation's state holds one dialog, so the asker puts them one at a time. What is typed into it may be
  // a key, and is in no event.
  dialog: {
    opened: (dialog) => ({ type: "dialog.opened", dialog }),
    closed: ({ id }, { answer = null }) => ({ type: "dialog.closed", dialogId: id, declined: answer === null }),
    stored(store, id) {
      const { dialog } = store.conversation(id).state;
      return dialog ? [dialog] : [];
    },
    seal: ({ id: _id, ...shown }) => hash("sha256", JSON.stringify(Object.entries(shown).sort())),
    told: ({ extension, title }) =>
      `The person has answered "${title}" from ${extension}, which gets that answer when it next asks the same.`,
    check({ kind, options }, answer) {
      const fits = {
        confirm: answer === true,
        select: options.some((option) => option === answer),
        input: typeof answer === "string",
        editor: typeof answer === "string",
      };
      return answer === null || fits[kind] ? undefined : say("approvals.badDialogAnswer", { kind });
    },
    missing: say("approvals.noQuestion"),
    unattended: ({ extension, fromServer, title }) =>
      say("approvals.declined", {
        kind: fromServer ? say("system.mcpServer") : say("system.extension"),
        extension,
        title,
      }),
  },
};

function tellOfItem({ index, tool, description, wants, preview }: ApprovalItem, answer: Answer): string {
  const { choice, except, reason, replies = [] } = answer;
  if (preview.kind === "questions" && choice !== "deny") {
    const pairs = preview.questions.map(
      ({ question }, at) => `${question}\n→ ${replies[at]?.trim() || "Left to you."}`,
    );
    return ["The person has answered your questions, so do not ask them again:", ...pairs].join("\n");
  }

  const call = `${tool} ${description}`;
  const asked = wants ? `access to ${wants} for "${call}"` : `the call "${call}", which has not run`;
  if (choice !== "deny" && !except?.includes(index)) {
    return `The person has allowed ${asked}. That holds for exactly the same call, made again.`;
  }
  const said = reason?.trim() ? ` They said: ${reason.trim()}` : "";
  return `The person has denied ${asked}. Do not make it again, or try to reach the same end another way.${said}`;
}
