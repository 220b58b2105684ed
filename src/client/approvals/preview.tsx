import type { ReactNode } from "react";
import type { Preview } from "../../protocol/permission.ts";
import { Diff } from "../diff/diff.tsx";
import { shortPath } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";

/** Where a call acts: the real path, the address, or a command's folder. */
export function placeOf(preview: Preview): string {
  if (preview.kind === "command") return t("approval.cwd", { path: shortPath(preview.cwd) });
  if (preview.kind === "arguments") return preview.provider;
  return preview.kind === "url" ? preview.url : shortPath(preview.path);
}

type WithBody = Extract<Preview, { kind: "diff" | "command" | "arguments" }>;

export function hasBody(preview: Preview | undefined): preview is WithBody {
  return preview?.kind === "diff" || preview?.kind === "command" || preview?.kind === "arguments";
}

/** The diff, the whole command or all the arguments. Long lines wrap, so nothing hides beyond the edge. */
export function PreviewBody({ preview }: { preview: WithBody }): ReactNode {
  if (preview.kind === "arguments") {
    return (
      <pre className="whitespace-break-spaces px-3 py-2 font-mono text-code wrap-anywhere">
        <Visible text={preview.json} />
      </pre>
    );
  }

  if (preview.kind === "command") {
    return (
      <pre className="flex gap-2 px-3 py-2 font-mono text-code">
        <span aria-hidden className="select-none text-faint">
          $
        </span>
        <code className="min-w-0 whitespace-break-spaces wrap-anywhere">
          <Visible text={preview.command} />
        </code>
      </pre>
    );
  }

  return (
    <div>
      {preview.note && <p className="bg-warning-soft px-3 py-1.5 text-warning text-xs">{preview.note}</p>}
      <Diff patch={preview.patch} />
    </div>
  );
}
