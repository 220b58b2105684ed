import { holdsWork } from "../../../protocol/draft-work.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { describeApplied, describeReview, describeSize, describeUndone } from "../../drafts/report.ts";
import { paint } from "../../terminal/output.ts";
import { exactLine } from "../../terminal/text.ts";
import { choose, confirm, type Option, page, pick } from "./panels.ts";
import { drawPatch, hang } from "./rows.ts";
import type { Session } from "./session.ts";

export async function pickDraft(session: Session): Promise<void> {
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
