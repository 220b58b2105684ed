import type { ReactNode } from "react";
import type { RewindFile, RewindGoal, RewindPreview } from "../../protocol/changes.ts";
import { UncoveredNotice } from "../changes/uncovered.tsx";
import { Checkbox } from "../controls/fields.tsx";
import { t } from "../text/translate.ts";
import { defuse, Visible } from "../text/visible.tsx";

const FILES_SHOWN = 200;
const QUOTED_CHARS = 400;

interface PlanProps {
  goal: RewindGoal;
  preview: RewindPreview;
  /** The conflicts that the person has ticked. */
  overwrite: string[];
  onOverwrite(paths: string[]): void;
}

/** What a rewind would do, with the conflicts first. */
export function RewindPlan({ goal, preview, overwrite, onOverwrite }: PlanProps): ReactNode {
  const { files, uncovered, turns, text } = preview;
  const shown = files.toSorted((one, other) => Number(!one.conflict) - Number(!other.conflict)).slice(0, FILES_SHOWN);
  const turnsKey = "undo" in goal ? "rewind.turnsBack" : "rewind.turnsAway";

  function tick(path: string, ticked: boolean): void {
    onOverwrite(ticked ? [...overwrite, path] : overwrite.filter((other) => other !== path));
  }

  return (
    <>
      {text && (
        <blockquote className="line-clamp-2 shrink-0 border-l-2 pl-3 text-muted text-sm wrap-anywhere">
          {defuse(text.slice(0, QUOTED_CHARS))}
        </blockquote>
      )}
      <p className="text-sm">
        {turns > 0 ? t(turnsKey, { count: turns }) : t("rewind.turnsKept")}{" "}
        {files.length === 0 && t("rewind.filesKept")}
      </p>

      {files.length > 0 && (
        <ul
          aria-label={t("rewind.what.files")}
          className="max-h-72 shrink-0 divide-y overflow-y-auto rounded-xl border"
        >
          {shown.map((file) => (
            <FileRow key={file.path} file={file} ticked={overwrite.includes(file.path)} onTick={tick} />
          ))}
          {files.length > shown.length && (
            <li className="px-3 py-1.5 text-faint text-xs">
              {t("changes.more", { count: files.length - shown.length })}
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
  onTick(path: string, ticked: boolean): void;
}

function FileRow({ file: { path, action, conflict }, ticked, onTick }: RowProps): ReactNode {
  return (
    <li className={`space-y-1 px-3 py-1.5 ${conflict ? "bg-warning-soft" : ""}`}>
      <div className="flex items-baseline gap-3">
        <span className="min-w-0 flex-1 font-mono text-code wrap-anywhere">
          <Visible text={path} />
        </span>
        <span className="text-muted text-xs">{t(`rewind.action.${conflict && !ticked ? "leave" : action}`)}</span>
      </div>
      {conflict && (
        <div className="flex flex-wrap items-center justify-between gap-x-3 gap-y-1">
          <span className="text-warning text-xs">{t(`rewind.conflict.${conflict}`)}</span>
          <Checkbox label={t("rewind.overwrite")} checked={ticked} onChange={(checked) => onTick(path, checked)} />
        </div>
      )}
    </li>
  );
}
