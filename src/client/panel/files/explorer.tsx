import { type KeyboardEvent, type ReactNode, useCallback, useEffect, useId, useState } from "react";
import { flushSync } from "react-dom";
import { create } from "zustand";
import type { ConversationId } from "../../../protocol/ids.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { useFollowed } from "../../state/followed.ts";
import { closeFile, openFile, useOpenFile } from "../../state/open-file.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { FilePreview } from "../../views/previews/file-preview.tsx";
import { loadMatches, loadTree, type Row } from "./rows.ts";
import { Tree } from "./tree.tsx";

const REFRESH_MS = 3000;
const NONE = new Map<string, boolean>();

/** The folders that are open in each conversation. Kept outside the tab, which another tab unmounts. */
const useExpanded = create<Record<ConversationId, ReadonlyMap<string, boolean>>>(() => ({}));

/** The tree, with the preview beside it where there is room and over it where there is not. */
export function Explorer({ conversationId }: { conversationId: ConversationId }): ReactNode {
  const path = useOpenFile((open) => (open.conversationId === conversationId ? open.path : undefined));
  const revision = useRevision();
  const treeId = useId();
  const [text, setText] = useState("");
  const expanded = useExpanded((all) => all[conversationId] ?? NONE);

  const { value: rows, failure } = useLoaded(
    useCallback(
      () => (text.trim() ? loadMatches(conversationId, text) : loadTree(conversationId, expanded)),
      [conversationId, text, expanded],
    ),
    revision,
  );

  function choose(row: Row | undefined): void {
    if (row?.kind === "file") openFile(row.path);
    if (row?.kind === "folder")
      useExpanded.setState({ [conversationId]: new Map(expanded).set(row.key, !row.expanded) });
  }

  function focusTree(): void {
    document.getElementById(treeId)?.focus();
  }

  function leaveSearch(event: KeyboardEvent): void {
    if (event.nativeEvent.isComposing) return;
    if (event.key === "ArrowDown") focusTree();
    if (event.key === "Enter" && text) choose(rows?.[0]);
    if (event.key === "Escape" && text) {
      event.stopPropagation();
      setText("");
    }
  }

  function close(): void {
    flushSync(closeFile);
    focusTree();
  }

  return (
    <div className="@container h-full">
      <div className="relative flex h-full">
        <div className={`flex w-full shrink-0 flex-col @3xl:w-64 @3xl:border-r ${path ? "@max-3xl:invisible" : ""}`}>
          <div className="space-y-2 p-2">
            <input
              type="search"
              className="input"
              aria-label={t("files.find")}
              placeholder={t("files.find")}
              maxLength={200}
              value={text}
              onChange={(event) => setText(event.target.value)}
              onKeyDown={leaveSearch}
            />
            <FailureNotice failure={failure} />
          </div>
          {rows && <Tree id={treeId} rows={rows} selected={path} onChoose={choose} />}
          {!rows && !failure && <Loading />}
        </div>
        {path ? (
          <div className="min-w-0 flex-1 bg-page @max-3xl:absolute @max-3xl:inset-0">
            <FilePreview key={path} conversationId={conversationId} path={path} revision={revision} onClose={close} />
          </div>
        ) : (
          <div className="m-auto @max-3xl:hidden">
            <Empty text={t("files.pick")} />
          </div>
        )}
      </div>
    </div>
  );
}

/** Rises with each of the agent's calls, and with time, as jobs and other programs change files unannounced. */
function useRevision(): number {
  const [ticks, setTicks] = useState(0);

  useEffect(() => {
    const timer = setInterval(() => document.hidden || setTicks((count) => count + 1), REFRESH_MS);
    return () => clearInterval(timer);
  }, []);

  return ticks + useFollowed(({ auditRevision = 0 }) => auditRevision);
}
