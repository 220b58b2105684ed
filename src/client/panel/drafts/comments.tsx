import { X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useEffect, useRef } from "react";
import { create } from "zustand";
import type { LineComment } from "../../../protocol/drafts.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { IconButton } from "../../controls/button.tsx";
import { GrowingField } from "../../controls/growing-field.tsx";
import { isComposing } from "../../controls/keys.ts";
import { call } from "../../state/connection/api.ts";
import { randomId } from "../../state/connection/identity.ts";
import { type Anchor, changeNotes, type Notes, readNotes, useNotes } from "../../state/draft-notes.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { type Line, readLines } from "../../views/diff/patch.ts";
import { locate, spanOf } from "./anchors.ts";

const MAX_COMMENT_CHARS = 10_000;
const QUOTED_LINES = 5;

/** The comment that was last pointed at. `focus` asks its field to take the keyboard. */
const useCurrent = create<{ id?: string; focus?: boolean }>(() => ({}));

export function writtenIn({ anchors, texts }: Notes): Anchor[] {
  return anchors.filter(({ id }) => texts[id]?.trim());
}

/** Goes to the comment on a line, or begins one. `extend` stretches the last one to that line instead. */
export function pickLine(draft: ConversationId, path: string, lines: Line[], line: Line, extend: boolean): void {
  const notes = readNotes(draft);
  const placed = notes.anchors
    .filter((anchor) => anchor.path === path)
    .map((anchor) => ({ anchor, found: locate(anchor.lines, lines) ?? [] }));
  const current = placed.find(({ anchor }) => extend && anchor.id === useCurrent.getState().id);
  const existing = current?.found[0]?.hunk === line.hunk ? current : placed.find(({ found }) => found.includes(line));

  const places = [line, ...(existing?.found ?? [])].map(({ place }) => place);
  const [from, to] = [Math.min(...places), Math.max(...places)];
  const quoted = lines
    .filter(({ place }) => place >= from && place <= to)
    .map(({ sign, before, after, text }) => ({ sign, before, after, text }));

  const id = existing?.anchor.id ?? randomId();
  const others = writtenIn(notes).filter((anchor) => anchor.id !== id);
  changeNotes(draft, { anchors: [...others, { id, path, lines: quoted }] });
  useCurrent.setState({ id, focus: true });
}

function removeComments(draft: ConversationId, ids: string[]): void {
  const { anchors, texts } = readNotes(draft);
  changeNotes(draft, {
    anchors: anchors.filter(({ id }) => !ids.includes(id)),
    texts: Object.fromEntries(Object.entries(texts).filter(([id]) => !ids.includes(id))),
  });
}

/** As one message. The host quotes the lines as they are now, so a comment whose lines are gone brings its own. */
export async function sendComments(conversationId: ConversationId, changed: string[]): Promise<void> {
  const notes = readNotes(conversationId);
  const params = { conversationId };
  const comments: LineComment[] = [];
  const strays: string[] = [];

  for (const [path, anchors] of Map.groupBy(writtenIn(notes), (anchor) => anchor.path)) {
    const lines = changed.includes(path)
      ? readLines((await call("getDraftDiff", { params, query: { path } })).patch)
      : [];
    for (const anchor of anchors) {
      const text = notes.texts[anchor.id] ?? "";
      const found = locate(anchor.lines, lines);
      const quote = anchor.lines.map((line) => `> ${line.text}`);
      if (found) comments.push({ path, ...spanOf(found), text });
      else strays.push([t("drafts.comment.strayMessage", { path }), ...quote, text].join("\n"));
    }
  }

  const [id, text] = [notes.id, [t("drafts.comment.message"), ...strays].join("\n\n")];
  comments.sort((one, other) => changed.indexOf(one.path) - changed.indexOf(other.path) || one.line - other.line);
  if (comments.length > 0) await call("commentOnDraft", { params, body: { id, comments, text } });
  else await call("sendMessage", { params, body: { id, text } });

  // What was typed meanwhile stays.
  const { texts } = readNotes(conversationId);
  const sent = notes.anchors.filter((anchor) => texts[anchor.id] === notes.texts[anchor.id]);
  removeComments(
    conversationId,
    sent.map((anchor) => anchor.id),
  );
}

interface CommentProps {
  draft: ConversationId;
  anchor: Anchor;
  /** Where its lines are now. Absent if they have left the diff. */
  found?: Line[];
}

/** Each key is stored as it is typed, so there is nothing to save. */
export function Comment({ draft, anchor: { id, path, lines }, found }: CommentProps): ReactNode {
  const text = useNotes(draft, ({ texts }) => texts[id] ?? "");
  const wantsFocus = useCurrent((current) => current.id === id && current.focus);
  const field = useRef<HTMLTextAreaElement>(null);

  useEffect(() => {
    if (!wantsFocus) return;
    field.current?.focus();
    useCurrent.setState({ focus: false });
  }, [wantsFocus]);

  function leave(remove: boolean): void {
    const around = field.current?.closest<HTMLElement>("table, [data-review]");
    const buttons = around?.querySelectorAll<HTMLElement>(`[data-place="${found?.at(-1)?.place}"]`) ?? [];
    ([...buttons].at(-1) ?? around)?.focus();
    if (remove) removeComments(draft, [id]);
  }

  function leaveOnEscape(event: KeyboardEvent): void {
    if (event.key !== "Escape" || event.shiftKey) return;
    event.stopPropagation();
    if (!isComposing(event)) leave(!text.trim());
  }

  const { side, fromLine, line } = spanOf(found ?? lines);
  const place = fromLine
    ? t(side === "old" ? "drafts.comment.removedLines" : "drafts.comment.lines", { fromLine, line })
    : t(side === "old" ? "drafts.comment.removedLine" : "drafts.comment.line", { line });

  return (
    <div className="m-2 max-w-2xl rounded-lg border border-line-strong bg-surface has-[textarea:focus]:border-accent">
      <div className="flex items-center gap-2 pl-3 text-faint text-xs">
        <span className="min-w-0 flex-1 wrap-anywhere">
          {found ? place : <Visible text={t("drafts.comment.stray", { path })} />}
        </span>
        <IconButton label={t("drafts.comment.remove")} onClick={() => leave(true)}>
          <X className="size-3.5" />
        </IconButton>
      </div>
      {!found && (
        <blockquote className="mx-3 mb-2 whitespace-pre-wrap border-l-2 pl-2 font-mono text-code text-muted wrap-anywhere">
          <Visible
            text={lines
              .slice(0, QUOTED_LINES)
              .map((quoted) => quoted.text)
              .join("\n")}
          />
        </blockquote>
      )}
      <GrowingField
        ref={field}
        aria-label={t("drafts.comment.field", { place })}
        placeholder={t("drafts.comment.placeholder")}
        maxLength={MAX_COMMENT_CHARS}
        value={text}
        onChange={({ target }) => changeNotes(draft, { texts: { ...readNotes(draft).texts, [id]: target.value } })}
        onFocus={() => useCurrent.setState({ id })}
        onKeyDown={leaveOnEscape}
        className="block max-h-60 min-h-9 w-full px-3 pb-2 text-sm outline-none pointer-coarse:text-[16px]"
      />
    </div>
  );
}
