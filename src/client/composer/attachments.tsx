import { File as FileIcon, Folder, X } from "lucide-react";
import { memo, type ReactNode, useState } from "react";
import { Button, IconButton, Spinner } from "../controls/button.tsx";
import { Notice } from "../controls/notice.tsx";
import { shortPath } from "../state/short-path.ts";
import { changeUnsent, type UnsentFile } from "../state/unsent.ts";
import { folderName } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { defuse } from "../text/visible.tsx";
import { useFolderNames } from "../views/known-folders.ts";
import { cancelUpload, detachFiles, dismissRefusals, useUploading } from "./uploads.ts";

const FILES_SHOWN = 12;
const REFUSALS_SHOWN = 3;

interface AttachmentsProps {
  place: string;
  files: UnsentFile[];
  folders: string[];
}

/** What the unsent message carries, and what is on its way there. */
export const Attachments = memo(function Attachments({ place, files, folders }: AttachmentsProps): ReactNode {
  const { pending } = useUploading(place);
  const [all, setAll] = useState(false);
  const count = files.length + pending.length;
  const limit = all ? count : FILES_SHOWN;
  if (count + folders.length === 0) return null;

  function removeAll(): void {
    for (const upload of pending) cancelUpload(place, upload);
    void detachFiles(place, files);
  }

  return (
    <ul aria-label={t("composer.attach.list")} className="flex max-h-36 flex-wrap gap-1.5 overflow-y-auto px-3 pt-3">
      {folders.map((folder) => (
        <FolderTag
          key={folder}
          folder={folder}
          onRemove={() => changeUnsent(place, { folders: folders.filter((other) => other !== folder) })}
        />
      ))}
      {files.slice(0, limit).map((file) => (
        <Tag key={file.path} name={folderName(file.path)} onRemove={() => detachFiles(place, [file])}>
          {file.thumbnail ? <img src={file.thumbnail} alt="" className="-ml-1.5 size-7 rounded-md" /> : <FileIcon />}
        </Tag>
      ))}
      {pending.slice(0, limit).map((upload) => (
        <Tag key={upload.id} name={upload.name} share={upload.share} onRemove={() => cancelUpload(place, upload)}>
          <Spinner />
        </Tag>
      ))}
      {count > FILES_SHOWN && (
        <li className="flex items-center">
          {!all && (
            <Button tone="quiet" shape="chip" onClick={() => setAll(true)}>
              {t("composer.attach.showAll", { count })}
            </Button>
          )}
          <Button tone="quiet" shape="chip" onClick={removeAll}>
            {t("composer.attach.removeAll")}
          </Button>
        </li>
      )}
    </ul>
  );
});

export function Refusals({ place }: { place: string }): ReactNode {
  const { refusals } = useUploading(place);
  if (refusals.length === 0) return null;

  return (
    <div className="relative shrink-0">
      <Notice level="error">
        {refusals.slice(0, REFUSALS_SHOWN).map((reason) => (
          <p key={reason} className="pr-6">
            {defuse(reason)}
          </p>
        ))}
        {refusals.length > REFUSALS_SHOWN && (
          <p>{t("composer.attach.moreRefusals", { count: refusals.length - REFUSALS_SHOWN })}</p>
        )}
      </Notice>
      <IconButton label={t("common.close")} className="absolute top-1 right-1" onClick={() => dismissRefusals(place)}>
        <X />
      </IconButton>
    </div>
  );
}

export function FolderTag({ folder, onRemove }: { folder: string; onRemove(): void }): ReactNode {
  const nameFolder = useFolderNames();
  return (
    <Tag name={nameFolder(folder)} title={shortPath(folder)} onRemove={onRemove}>
      <Folder className="text-accent" />
    </Tag>
  );
}

interface TagProps {
  name: string;
  title?: string;
  /** Given while it is being uploaded. */
  share?: number;
  onRemove(): void;
  /** The icon. */
  children: ReactNode;
}

function Tag({ name, title = name, share, onRemove, children }: TagProps): ReactNode {
  const uploading = share !== undefined;

  return (
    <li
      title={title}
      className="relative flex max-w-56 shrink-0 items-center gap-1.5 overflow-hidden rounded-lg border bg-sunken pl-2 text-muted text-sm"
    >
      {children}
      <span className="truncate text-ink">{defuse(name)}</span>
      <IconButton
        label={t(uploading ? "composer.attach.cancel" : "composer.attach.remove", { name })}
        className="-ml-1 -outline-offset-2"
        onClick={onRemove}
      >
        <X className="size-3.5" />
      </IconButton>
      {uploading && (
        <span
          role="progressbar"
          aria-label={name}
          aria-valuenow={Math.round(share * 100)}
          className="absolute bottom-0 left-0 h-0.5 bg-accent transition-[width]"
          style={{ width: `${share * 100}%` }}
        />
      )}
    </li>
  );
}
