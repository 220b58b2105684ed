import { Columns3, FilePenLine } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Conversation } from "../../protocol/conversations.ts";
import { Button, buttonClass } from "../controls/button.tsx";
import { conversationPath } from "../state/navigation.ts";
import { showPanel } from "../state/panel.ts";
import { t } from "../text/translate.ts";

export const DraftIcon = FilePenLine;

/** A subagent's draft is merged by the host, and is not the person's to review. */
export function isOwnDraft({ extra }: Conversation): boolean {
  return Boolean(extra.draft && !extra.parent);
}

export function hasWork({ state }: Conversation): boolean {
  return Boolean(state.draft?.files);
}

export function reviewPath(conversation: Conversation): string {
  return `${conversationPath(conversation)}?draft`;
}

export function comparisonPath(id: string): string {
  return `/compare/${id}`;
}

/** For the list and the inbox. It stands out for as long as there is work to review. */
export function DraftTag({ conversation }: { conversation: Conversation }): ReactNode {
  const { comparison } = conversation.extra;
  if (!isOwnDraft(conversation)) return null;

  const look = hasWork(conversation) ? "bg-accent-soft text-accent" : "text-faint";
  return (
    <span className={`shrink-0 rounded-full px-1.5 text-xs/5 ${look}`}>
      {comparison ? t("drafts.numbered", { place: comparison.place }) : t("drafts.name")}
    </span>
  );
}

/** For a conversation's header. */
export function DraftButtons({ conversation }: { conversation: Conversation }): ReactNode {
  const { comparison } = conversation.extra;
  if (!isOwnDraft(conversation)) return null;

  return (
    <>
      <Button
        tone="quiet"
        shape="chip"
        title={t("drafts.about")}
        className="shrink-0 bg-accent-soft text-accent!"
        onClick={() => showPanel("draft")}
      >
        <DraftIcon className="max-sm:hidden" />
        {comparison ? t("drafts.numbered", { place: comparison.place }) : t("drafts.name")}
      </Button>
      {comparison && (
        <Link
          data-crowds
          href={comparisonPath(comparison.id)}
          aria-label={t("compare.title")}
          title={t("compare.title")}
          className={buttonClass({ tone: "quiet", shape: "icon" })}
        >
          <Columns3 />
        </Link>
      )}
    </>
  );
}
