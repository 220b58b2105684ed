import { FileMinus, FilePen, FilePlus } from "lucide-react";
import type { ReactNode } from "react";
import type { FileChange } from "../../protocol/changes.ts";
import { LineCounts } from "../diff/diff.tsx";
import { shortPath } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";

const ICONS = {
  added: <FilePlus className="text-added" />,
  modified: <FilePen className="text-faint" />,
  deleted: <FileMinus className="text-danger" />,
};

export function FileLabel({ file: { path, kind, additions, deletions, ignored } }: { file: FileChange }): ReactNode {
  // A git folder is listed only when something has gone from it.
  const isHistory = kind === "modified" && additions === undefined && /(?:^|\/)\.git$/.test(path);

  return (
    <>
      {ICONS[kind]}
      {/* Cut at the start, so that the file's name stays. */}
      <span dir="rtl" title={path} className="min-w-0 flex-1 truncate text-left font-mono text-code">
        <bdi dir="ltr">
          <Visible text={shortPath(path)} />
        </bdi>
      </span>
      {ignored && <span className="text-faint text-xs">{t("changes.ignored")}</span>}
      {isHistory && <span className="text-danger text-xs">{t("changes.history")}</span>}
      {kind !== "modified" && <span className="text-faint text-xs">{t(`changes.kind.${kind}`)}</span>}
      <LineCounts additions={additions} deletions={deletions} />
    </>
  );
}
