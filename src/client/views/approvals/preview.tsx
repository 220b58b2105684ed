import { Fragment, type ReactNode } from "react";
import type { Preview } from "../../../protocol/permission.ts";
import { Facts } from "../../controls/facts.tsx";
import { shortPath } from "../../state/short-path.ts";
import { formatDay } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { Diff } from "../diff/diff.tsx";

/** Where a call acts: the real path, the address, or a command's folder. */
export function placeOf(preview: Preview): string {
  if (preview.kind === "command") return t("approval.cwd", { path: shortPath(preview.cwd) });
  if (preview.kind === "arguments") return preview.provider;
  if (preview.kind === "task") return preview.type;
  if (preview.kind === "questions") return "";
  if (preview.kind === "search") return shortPath(preview.place);
  if (preview.kind === "memory") return t(`memory.${preview.target}`);
  if (preview.kind === "schedule") {
    return t("approval.cwd", { path: preview.folder ? shortPath(preview.folder) : t("common.newFolder") });
  }
  return preview.kind === "url" ? preview.url : shortPath(preview.path);
}

type WithBody = Exclude<Preview, { kind: "path" | "url" }>;

export function hasBody(preview: Preview | undefined): preview is WithBody {
  if (preview?.kind === "task") return preview.prompt !== undefined;
  return preview !== undefined && preview.kind !== "path" && preview.kind !== "url";
}

/** The diff, the whole command or all the arguments. Long lines wrap, so nothing hides beyond the edge. */
export function PreviewBody({ preview }: { preview: WithBody }): ReactNode {
  const word = useWords();
  if (preview.kind === "arguments") {
    return (
      <pre className="whitespace-break-spaces px-3 py-2 font-mono text-code wrap-anywhere">
        <Visible text={preview.json} />
      </pre>
    );
  }

  if (preview.kind === "task") {
    return (
      <p className="whitespace-break-spaces px-3 py-2 text-sm wrap-anywhere">
        <Visible text={preview.prompt ?? ""} />
      </p>
    );
  }

  if (preview.kind === "schedule") {
    const { prompt, when, timeZone, nextTimes, mode } = preview;
    return (
      <Facts className="px-3 py-2">
        <dt>{t("schedules.task")}</dt>
        <dd>
          <Visible text={prompt} />
        </dd>
        <dt>{t("schedules.when")}</dt>
        <dd>
          <Visible text={`${when} (${timeZone})`} />
        </dd>
        <dt>{t("schedules.nextTimes")}</dt>
        <dd>{nextTimes.map((at) => formatDay(at, timeZone)).join("\n")}</dd>
        <dt>{t("composer.mode.label")}</dt>
        <dd>{t(`composer.mode.${mode}.name`)}</dd>
      </Facts>
    );
  }

  if (preview.kind === "questions" || preview.kind === "search") {
    const text = "query" in preview ? preview.query : preview.questions.map(({ question }) => question).join("\n");
    return (
      <p className="whitespace-break-spaces px-3 py-2 text-sm wrap-anywhere">
        <Visible text={text} />
      </p>
    );
  }

  if (preview.kind === "memory") {
    return (
      <Facts className="px-3 py-2">
        {(["removed", "added"] as const).map(
          (part) =>
            preview[part] && (
              <Fragment key={part}>
                <dt>{t(`memory.${part}`)}</dt>
                <dd>
                  <Visible text={preview[part]} />
                </dd>
              </Fragment>
            ),
        )}
      </Facts>
    );
  }

  if (preview.kind === "command") {
    return (
      <pre className="flex gap-2 px-3 py-2 font-mono text-code">
        <span aria-hidden className="select-none text-faint">
          $
        </span>
        <code className="min-w-0 whitespace-break-spaces wrap-anywhere">
          <Visible text={word(preview, "command")} />
        </code>
      </pre>
    );
  }

  return (
    <div>
      {preview.note && <p className="bg-warning-soft px-3 py-1.5 text-warning text-xs">{word(preview, "note")}</p>}
      <Diff patch={preview.patch} />
    </div>
  );
}
