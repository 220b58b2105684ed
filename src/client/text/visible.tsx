import type { ReactNode } from "react";
import { asShown } from "../../protocol/terminal-text.ts";

/** Whatever draws nothing or reorders its neighbours, but for tabs and line feeds. */
const HIDDEN = /((?![\t\n])[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u;

const CONTROL = /(?![\t\n\r])(?=\p{ASCII})\p{Cc}/gu;

/** For text that a person is asked to judge: what is on screen is all that is there, in its real order. */
export function Visible({ text }: { text: string }): ReactNode {
  return text.split(HIDDEN).map((piece, index) => {
    if (index % 2 === 0) return piece;

    const code = (piece.codePointAt(0) ?? 0).toString(16).toUpperCase().padStart(4, "0");
    return (
      // biome-ignore lint/suspicious/noArrayIndexKey: a piece is nothing but its place in the text
      <mark key={index} className="mx-px rounded-sm bg-danger-soft px-0.5 font-mono text-[0.85em] text-danger">
        {`U+${code}`}
      </mark>
    );
  });
}

/** Swaps control characters for their pictures (␛), so that text is also harmless when copied into a terminal. */
export function defuse(text: string): string {
  return text.replace(CONTROL, (control) => String.fromCharCode(0x2400 + Math.min(control.charCodeAt(0), 0x21)));
}

export function plainOutput(text: string): string {
  return defuse(asShown(text));
}

/** A sentence of the host's, which quotes commands in backticks. Where a command has its own, they all stay. */
export function WithCode({ text }: { text: string }): ReactNode {
  const pieces = text.split(
    /(?<=^|[\s\p{Script=Han}，、：（(])`([^`\s](?:[^`]*[^`\s])?)`(?=$|[\s\p{Script=Han}\p{P}])/u,
  );
  if (pieces.some((piece) => piece.includes("`"))) return <Visible text={text} />;

  return pieces.map((piece, index) => {
    const Tag = index % 2 === 0 ? "span" : "code";
    return (
      // biome-ignore lint/suspicious/noArrayIndexKey: a piece is nothing but its place in the text
      <Tag key={index}>
        <Visible text={piece} />
      </Tag>
    );
  });
}
