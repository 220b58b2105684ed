import { FileInput, FileMinus, FilePen, FilePlus } from "lucide-react";
import type { ReactNode } from "react";
import type { FileChange } from "../../../protocol/changes.ts";
import { shortPath } from "../../state/short-path.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { LineCounts } from "../../views/diff/diff.tsx";

const ICONS = {
  added: <FilePlus className="text-added" />,
  modified: <FilePen className="text-faint" />,
  moved: <FileInput className="text-faint" />,
  deleted: <FileMinus className="text-danger" />,
};

interface LabelProps {
  file: FileChange & { renamedFrom?: string };
  /** A rewind has taken the change back. */
  isRewound?: boolean;
  /** Further marks. */
  children?: ReactNode;
}

export function FileLabel({ file, isRewound, children }: LabelProps): ReactNode {
  const { path, additions, deletions, ignored } = file;
  const kind = file.renamedFrom ? "moved" : file.kind;
  // A git folder is listed only when something has gone from it.
  const isHistory = kind === "modified" && additions === undefined && /(?:^|\/)\.git$/.test(path);

  return (
    <>
      {ICONS[kind]}
      {/* Cut at the start, so that the file's name stays. */}
      <span
        dir="rtl"
        title={path}
        className={`min-w-0 flex-1 truncate text-left font-mono text-code ${isRewound ? "text-faint line-through" : ""}`}
      >
        <bdi dir="ltr">
          <Visible text={shortPath(path)} />
        </bdi>
      </span>
      {children}
      {ignored && <span className="text-faint text-xs">{t("changes.ignored")}</span>}
      {isHistory && <span className="text-danger text-xs">{t("changes.history")}</span>}
      {isRewound && <span className="shrink-0 text-muted text-xs">{t("changes.rewound")}</span>}
      {kind !== "modified" && !isRewound && (
        <span className="shrink-0 text-faint text-xs">{t(`changes.kind.${kind}`)}</span>
      )}
      {!isRewound && <LineCounts additions={additions} deletions={deletions} />}
    </>
  );
}
