import type { ReactNode } from "react";
import type { FileDiff } from "../../protocol/changes.ts";
import { Diff } from "../diff/diff.tsx";
import { Visible } from "../text/visible.tsx";

export function DiffWithNote({ diff, sideBySide }: { diff: FileDiff; sideBySide?: boolean }): ReactNode {
  return (
    <>
      {diff.note && (
        <p className="px-3 py-2 text-muted text-xs">
          <Visible text={diff.note} />
        </p>
      )}
      {(diff.patch || !diff.note) && <Diff patch={diff.patch} sideBySide={sideBySide} />}
    </>
  );
}
