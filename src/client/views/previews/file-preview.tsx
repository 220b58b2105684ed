import { ArrowLeft, Code, Download, Text } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useCallback, useEffect, useRef, useState } from "react";
import { IconButton, Spinner } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { shortPath } from "../../state/short-path.ts";
import { folderName } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { Body } from "./body.tsx";
import { download, type FileAddress, formatSize } from "./content.ts";
import { type FileKind, kindOf } from "./kinds.ts";

/** The plainer way in which a kind can also be shown. */
const PLAIN: Partial<Record<FileKind, FileKind>> = {
  markdown: "text",
  table: "text",
  html: "text",
  svg: "text",
  pdf: "document",
  office: "outline",
};

interface PreviewProps extends FileAddress {
  /** Says when to look whether the file has changed. */
  revision: number;
  onClose(): void;
}

export function FilePreview({ conversationId, path, revision, onClose }: PreviewProps): ReactNode {
  const name = folderName(path);
  const plainKind = PLAIN[kindOf(name)];
  const [plain, setPlain] = useState(false);
  const kind = (plain && plainKind) || kindOf(name);
  const saving = useAction();

  const { value, failure } = useLoaded(
    useCallback(() => call("getFileFacts", { params: { conversationId }, query: { path } }), [conversationId, path]),
    revision,
  );
  const gone = failure?.code === "NOT_FOUND";
  const facts = !failure || failure.code === "UNREACHABLE" ? value : undefined;

  // Where the preview covers the tree, the focus would be lost with it.
  const section = useRef<HTMLElement>(null);
  useEffect(() => {
    if (!document.activeElement?.checkVisibility({ visibilityProperty: true })) section.current?.focus();
  }, []);

  function closeOnEscape(event: KeyboardEvent): void {
    if (event.key !== "Escape") return;
    event.stopPropagation();
    onClose();
  }

  return (
    <section
      ref={section}
      tabIndex={-1}
      aria-label={t("files.preview", { name })}
      onKeyDown={closeOnEscape}
      className="flex h-full flex-col outline-none"
    >
      <header className="flex h-13 shrink-0 items-center gap-1 border-b px-2">
        <IconButton label={t("files.back")} onClick={onClose}>
          <ArrowLeft />
        </IconButton>
        <h2 title={shortPath(facts?.path ?? path)} className="truncate font-medium text-sm">
          <Visible text={name} />
        </h2>
        <span className="mr-auto shrink-0 px-1 text-faint text-xs">
          {facts?.kind === "file" && formatSize(facts.sizeBytes)}
        </span>
        {plainKind && (
          <IconButton
            label={t(plainKind === "text" ? "files.showSource" : "files.showText")}
            aria-pressed={plain}
            className="aria-pressed:bg-accent-soft aria-pressed:text-accent"
            onClick={() => setPlain(!plain)}
          >
            {plainKind === "text" ? <Code /> : <Text />}
          </IconButton>
        )}
        <IconButton
          label={t("files.download")}
          disabled={facts?.kind !== "file"}
          onClick={() => saving.run(() => download({ conversationId, path }, name))}
        >
          {saving.busy ? <Spinner /> : <Download />}
        </IconButton>
      </header>
      <div className="p-3 empty:hidden">
        <FailureNotice failure={saving.failure ?? (gone ? undefined : failure)} />
      </div>
      {gone && <Empty text={t("files.gone")} />}
      {facts && <Body key={kind} conversationId={conversationId} name={name} kind={kind} facts={facts} />}
      {!value && !failure && <Loading />}
    </section>
  );
}
