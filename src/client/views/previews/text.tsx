import { memo, type ReactNode, useCallback } from "react";
import { Empty } from "../../controls/placeholders.tsx";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { Folder } from "../markdown/file-link.tsx";
import { Markdown } from "../markdown/markdown.tsx";
import { type Content, folderOf, textOf } from "./content.ts";
import { extensionOf } from "./kinds.ts";
import { Footnote, Scroller, textNotes } from "./parts.tsx";

/** Colouring runs on the page's own thread. */
const MAX_HIGHLIGHTED_CHARS = 60_000;

const FRONT_MATTER = /^--- *\n((?:#.*\n)*[^\s:]+:(?:.*\n)+?)--- *(?:\n|$)/;

export const CodeView = memo(function CodeView({ content }: { content: Content }): ReactNode {
  const text = textOf(content);
  if (text.includes("\0")) return <Empty text={t("files.binary")} />;

  return (
    <>
      <Code text={defuse(text).replace(/\n$/, "")} language={extensionOf(content.name)} />
      <Footnote notes={textNotes(content, text)} />
    </>
  );
});

function Code({ text, language }: { text: string; language: string }): ReactNode {
  const { value: coloured } = useLoaded(
    useCallback(async () => {
      if (text.length > MAX_HIGHLIGHTED_CHARS) return undefined;

      const { highlight } = await import("../markdown/highlight.tsx");
      return { text, nodes: await highlight(text, language) };
    }, [text, language]),
  );
  const numbers = text.split("\n").map((_, index) => index + 1);

  return (
    <Scroller className="bg-surface">
      <div className="flex w-max min-w-full font-mono text-code">
        <pre aria-hidden className="sticky left-0 select-none bg-surface px-3 py-2 text-right text-faint">
          {numbers.join("\n")}
        </pre>
        <pre className="py-2 pr-4">
          <code>{coloured?.text === text ? coloured.nodes : text}</code>
        </pre>
      </div>
    </Scroller>
  );
}

export const MarkdownView = memo(function MarkdownView({ content }: { content: Content }): ReactNode {
  const text = textOf(content);

  return (
    <>
      <Scroller className="px-5 py-4">
        <Folder value={folderOf(content.path)}>
          <Markdown text={text.replace(FRONT_MATTER, "````yaml\n$1````\n")} streaming={false} />
        </Folder>
      </Scroller>
      <Footnote notes={textNotes(content, text)} />
    </>
  );
});

export function DocumentView({ text }: { text: string }): ReactNode {
  return <Scroller className="whitespace-pre-wrap bg-surface px-5 py-4 text-sm wrap-anywhere">{defuse(text)}</Scroller>;
}
