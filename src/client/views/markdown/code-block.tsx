import { memo, type ReactNode, useCallback } from "react";
import { CopyButton } from "../../controls/copy-button.tsx";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { Formula } from "./formula.tsx";

const MAX_HIGHLIGHTED_CHARS = 30_000;

interface CodeBlockProps {
  text: string;
  language: string;
  /** Code is coloured once it has stopped growing. */
  settled: boolean;
}

export const CodeBlock = memo(function CodeBlock({ text, language, settled }: CodeBlockProps): ReactNode {
  const source = settled && language && text.length <= MAX_HIGHLIGHTED_CHARS ? text : undefined;
  const { value: coloured } = useLoaded(
    useCallback(async () => {
      if (!source) return undefined;

      const { highlight } = await import("./highlight.tsx");
      return { source, nodes: await highlight(source, language) };
    }, [source, language]),
  );
  // One that cannot be drawn stays code.
  const { value: diagram } = useLoaded(
    useCallback(async () => {
      if (!source || language !== "mermaid") return undefined;
      return { source, image: await (await import("./diagram.ts")).drawDiagram(source) };
    }, [source, language]),
  );
  if (source && language === "math") return <Formula tex={source} display />;

  return (
    <div className="overflow-hidden rounded-xl border bg-surface">
      <div className="flex items-center justify-between pt-0.5 pr-0.5 pl-3.5 text-faint text-xs">
        {language || t("conversation.plainCode")}
        <CopyButton text={text} />
      </div>
      {diagram?.source === text ? (
        <img {...diagram.image} alt={text} className="mx-auto px-3.5 pb-3" />
      ) : (
        <pre className="overflow-x-auto px-3.5 pb-3 font-mono text-code">
          <code>{coloured?.source === text ? coloured.nodes : text}</code>
        </pre>
      )}
    </div>
  );
});
