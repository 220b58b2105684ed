import { type ReactNode, useState } from "react";
import type { FileResult, LostHistory, RewindFile, RewindGoal, RewindPreview } from "../../../protocol/changes.ts";
import { Button } from "../../controls/button.tsx";
import { Checkbox } from "../../controls/fields.tsx";
import { DiffWithNote } from "../../panel/changes/file-diff.tsx";
import { UncoveredNotice } from "../../panel/changes/uncovered.tsx";
import { shortPath } from "../../state/short-path.ts";
import { joinSentences } from "../../text/format.ts";
import { language, t } from "../../text/translate.ts";
import { defuse, Visible } from "../../text/visible.tsx";

const FILES_SHOWN = 200;
const QUOTED_CHARS = 400;
const OPEN_DIFF_LINES = 20;

/** The conflicts that the person has ticked, and the other files that they have unticked. */
export interface FileChoice {
  overwrite: string[];
  keep: string[];
}

export const AS_PREVIEWED: FileChoice = { overwrite: [], keep: [] };

interface PlanProps {
  goal: RewindGoal;
  preview: RewindPreview;
  choice: FileChoice;
  onChoose(choice: FileChoice): void;
}

export function isChosen({ path, conflict }: RewindFile, { overwrite, keep }: FileChoice): boolean {
  return conflict ? overwrite.includes(path) : !keep.includes(path);
}

/** Whether files stayed that the person did not untick. */
export function hasSurprises({ left }: FileResult, { keep }: FileChoice): boolean {
  return left.some(({ subject }) => !keep.includes(subject));
}

/** What a rewind would do, with the conflicts first. */
export function RewindPlan({ goal, preview, choice, onChoose }: PlanProps): ReactNode {
  const { files, uncovered, turns, laterTurns, text } = preview;
  const [limit, setLimit] = useState(FILES_SHOWN);
  const shown = files.toSorted((one, other) => Number(!one.conflict) - Number(!other.conflict)).slice(0, limit);
  const sentences = [
    turns > 0 && t("undo" in goal ? "rewind.turnsBack" : "rewind.turnsAway", { count: turns }),
    laterTurns && t("rewind.laterTurns", { count: laterTurns }),
    turns === 0 && !laterTurns && t("rewind.turnsKept"),
    files.length === 0 && t("rewind.filesKept"),
  ];

  function tick({ path, conflict }: RewindFile, ticked: boolean): void {
    const list = conflict ? "overwrite" : "keep";
    const others = choice[list].filter((other) => other !== path);
    onChoose({ ...choice, [list]: ticked === !!conflict ? [...others, path] : others });
  }

  return (
    <>
      {text && (
        <blockquote className="line-clamp-2 shrink-0 border-l-2 pl-3 text-muted text-sm wrap-anywhere">
          {defuse(text.slice(0, QUOTED_CHARS))}
        </blockquote>
      )}
      <p className="text-sm">{joinSentences(sentences)}</p>
      {files.some(({ uncertain }) => uncertain) && <p className="text-muted text-sm">{t("rewind.uncertainText")}</p>}

      {files.length > 0 && (
        <ul
          aria-label={t("rewind.what.files")}
          className="max-h-72 shrink-0 divide-y overflow-y-auto rounded-xl border"
        >
          {shown.map((file) => (
            <FileRow key={file.path} file={file} ticked={isChosen(file, choice)} onTick={tick} />
          ))}
          {files.length > shown.length && (
            <li className="p-1">
              <Button tone="quiet" shape="chip" onClick={() => setLimit(files.length)}>
                {t("rewind.showAll", { count: files.length })}
              </Button>
            </li>
          )}
        </ul>
      )}
      <UncoveredNotice title={t("rewind.uncovered")} items={uncovered} />
    </>
  );
}

interface RowProps {
  file: RewindFile;
  ticked: boolean;
  onTick(file: RewindFile, ticked: boolean): void;
}

function FileRow({ file, ticked, onTick }: RowProps): ReactNode {
  const { path, action, conflict, diff, uncertain, history } = file;
  const name = (
    <span className="min-w-0 flex-1 font-mono text-code wrap-anywhere">
      <Visible text={shortPath(path)} />
    </span>
  );
  const verb = <span className="text-muted text-xs">{t(`rewind.action.${ticked ? action : "leave"}`)}</span>;

  if (!conflict) {
    return (
      <li>
        <label className="flex cursor-pointer items-center gap-3 px-3 py-1.5">
          <input
            type="checkbox"
            className="size-4 shrink-0 accent-accent"
            checked={ticked}
            onChange={(event) => onTick(file, event.target.checked)}
          />
          {name}
          {uncertain && <span className="text-warning text-xs">{t("rewind.uncertain")}</span>}
          {verb}
        </label>
        {history && <History history={history} />}
      </li>
    );
  }

  return (
    <li className="space-y-1 bg-warning-soft px-3 py-1.5">
      <div className="flex items-baseline gap-3">
        {name}
        {verb}
      </div>
      <div className="flex flex-wrap items-center justify-between gap-x-3 gap-y-1">
        <span className="text-warning text-xs">{t(`rewind.conflict.${conflict}`)}</span>
        <Checkbox label={t("rewind.overwrite")} checked={ticked} onChange={(checked) => onTick(file, checked)} />
      </div>
      {diff && (
        <details open={diff.patch.split("\n").length <= OPEN_DIFF_LINES}>
          <summary className="cursor-pointer text-muted text-xs pointer-coarse:py-2">{t("rewind.diff")}</summary>
          <div className="mt-1 overflow-clip rounded-lg border bg-surface">
            <DiffWithNote diff={diff} />
          </div>
        </details>
      )}
    </li>
  );
}

function History({ history: { files, refs, totalRefs } }: { history: LostHistory }): ReactNode {
  const more = totalRefs > refs.length ? t("changes.more", { count: totalRefs - refs.length }) : [];
  const names = [refs, more].flat().join(", ");
  const parts = [files > 0 ? t("rewind.gitFiles", { count: files }) : [], names ? t("rewind.refs", { names }) : []];
  const lost = new Intl.ListFormat(language).format(parts.flat());
  return (
    <p className="pr-3 pb-1.5 pl-10 text-muted text-xs wrap-anywhere">
      <Visible text={t("rewind.history", { lost })} />
    </p>
  );
}
