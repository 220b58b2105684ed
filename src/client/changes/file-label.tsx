import { FileMinus, FilePen, FilePlus } from "lucide-react";
import type { ReactNode } from "react";
import type { FileChange } from "../../protocol/changes.ts";
import { LineCounts } from "../diff/diff.tsx";
import { t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";

const ICONS = {
  added: <FilePlus className="text-added" />,
  modified: <FilePen className="text-faint" />,
  deleted: <FileMinus className="text-danger" />,
};

export function FileLabel({ file: { path, kind, additions, deletions, ignored } }: { file: FileChange }): ReactNode {
  return (
    <>
      {ICONS[kind]}
      <span title={path} className="min-w-0 flex-1 truncate font-mono text-code">
        <Visible text={path} />
      </span>
      {ignored && <span className="text-faint text-xs">{t("changes.ignored")}</span>}
      {kind !== "modified" && <span className="text-faint text-xs">{t(`changes.kind.${kind}`)}</span>}
      <LineCounts additions={additions} deletions={deletions} />
    </>
  );
}
