import type { ReactNode } from "react";
import type { FileDiff } from "../../../protocol/changes.ts";
import { joinSentences } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { Diff, type Markup } from "../../views/diff/diff.tsx";

interface DiffProps {
  diff: FileDiff;
  sideBySide?: boolean;
  markup?: Markup;
}

export function DiffWithNote({ diff, ...look }: DiffProps): ReactNode {
  const word = useWords();
  return (
    <>
      {diff.note && (
        <p className="px-3 py-2 text-muted text-xs">
          <Visible text={diff.facts ? describe(diff.facts) : word(diff, "note")} />
        </p>
      )}
      {(diff.patch || !diff.note) && <Diff patch={diff.patch} paged {...look} />}
    </>
  );
}

function describe({ binary, link, oldMode = 0, mode = 0, metadata }: NonNullable<FileDiff["facts"]>): string {
  const becameExecutable = (mode & ~oldMode & 0o100) > 0;
  const sentences = [
    binary && t("changes.binary"),
    link && t("changes.link", { link }),
    becameExecutable && t("changes.executable"),
    mode !== oldMode && t("changes.mode", { before: oldMode.toString(8), after: mode.toString(8) }),
    metadata && t("changes.metadata"),
  ];
  return joinSentences(sentences);
}
