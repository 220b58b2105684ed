// biome-ignore-all lint/suspicious/noArrayIndexKey: blocks are nothing but their places
import { memo, type ReactNode } from "react";
import { defuse } from "../../text/visible.tsx";
import { Grid } from "./grid.tsx";
import { type Block, outline } from "./outline.ts";
import { Scroller } from "./parts.tsx";

export const OfficeView = memo(function OfficeView({ text }: { text: string }): ReactNode {
  return (
    <Scroller className="space-y-3 bg-surface px-5 py-4 text-sm">
      {outline(text).map((block, index) => (
        <Part key={index} block={block} />
      ))}
    </Scroller>
  );
});

function Part({ block }: { block: Block }): ReactNode {
  if (block.kind === "table") return <Grid rows={block.rows} className="border-t border-l" />;
  if (block.kind === "text") return <p className="whitespace-pre-wrap wrap-anywhere">{defuse(block.text.trim())}</p>;

  const size = ["text-lg", "text-base"][block.level - 1] ?? "";
  return <h3 className={`font-semibold wrap-anywhere not-first:pt-3 ${size}`}>{defuse(block.text)}</h3>;
}
