import type { ComponentProps, ReactNode } from "react";
import { joinSentences } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { type Content, formatSize } from "./content.ts";

/** Fills the preview, and scrolls by keyboard too. */
export function Scroller({ className = "", ...rest }: ComponentProps<"div">): ReactNode {
  // biome-ignore lint/a11y/noNoninteractiveTabindex: what scrolls must take the focus
  return <div tabIndex={0} className={`min-h-0 flex-1 overflow-auto -outline-offset-2 ${className}`} {...rest} />;
}

/** What the preview leaves out. Notes that do not apply are false. */
export function Footnote({ notes }: { notes: (string | false | undefined)[] }): ReactNode {
  const text = joinSentences(notes);
  return text && <p className="shrink-0 border-t px-3 py-1.5 text-faint text-xs">{text}</p>;
}

export function textNotes({ bytes, cut }: Content, text: string): (string | false)[] {
  return [cut && t("files.cut", { limit: formatSize(bytes.length) }), text.includes("\uFFFD") && t("files.notUtf8")];
}
