import { FileText, Folder } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { ConversationId } from "../../protocol/ids.ts";
import { request } from "../state/connection/api.ts";
import { openFile } from "../state/open-file.ts";
import { folderName, shortPath } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";
import type { TextMessage } from "./branches/state.ts";

/** No SVG: a blob's address has the page's origin, and an SVG opened there could run scripts. */
const IMAGE = /\.(png|jpe?g|gif|webp)$/i;
const TAG = "flex h-8 max-w-64 items-center gap-1.5 rounded-lg border bg-surface px-2.5 text-sm hover:bg-sunken";

export function Attachments({ message: { conversationId, content } }: { message: TextMessage }): ReactNode {
  const { attachedFiles = [], attachedDirs = [] } = content;
  if (attachedFiles.length + attachedDirs.length === 0) return null;

  return (
    <ul
      aria-label={t("conversation.attachments")}
      className="mb-1.5 flex max-h-56 max-w-[85%] flex-wrap items-end justify-end gap-1.5 overflow-y-auto"
    >
      {attachedDirs.map((path) => (
        <li key={path}>
          <Tag path={path} icon={<Folder className="text-faint" />} />
        </li>
      ))}
      {attachedFiles.map((path) => (
        <li key={path}>
          {IMAGE.test(path) ? (
            <Thumbnail conversationId={conversationId} path={path} />
          ) : (
            <Tag path={path} icon={<FileText className="text-faint" />} />
          )}
        </li>
      ))}
    </ul>
  );
}

function Tag({ path, icon }: { path: string; icon: ReactNode }): ReactNode {
  return (
    <button type="button" title={shortPath(path)} className={TAG} onClick={() => openFile(path)}>
      {icon}
      <span className="truncate">
        <Visible text={folderName(path)} />
      </span>
    </button>
  );
}

interface ThumbnailProps {
  conversationId: ConversationId;
  path: string;
  large?: boolean;
}

/** Its size is fixed, so that the list does not move when the picture arrives. */
export function Thumbnail({ conversationId, path, large }: ThumbnailProps): ReactNode {
  const [source, setSource] = useState<string>();
  const [broken, setBroken] = useState(false);
  const name = folderName(path);

  useEffect(() => {
    const loading = request("getFileBytes", { params: { conversationId }, query: { path } })
      .then((response) => response.blob())
      .then((blob) => URL.createObjectURL(blob));
    loading.then(setSource, () => setBroken(true));
    return () => void loading.then(URL.revokeObjectURL, () => {});
  }, [conversationId, path]);

  if (broken) return <Tag path={path} icon={<FileText className="text-faint" />} />;

  return (
    <button
      type="button"
      title={name}
      className={`block overflow-hidden rounded-lg border bg-sunken ${large ? "aspect-16/10 w-96 max-w-full" : "size-20"}`}
      onClick={() => openFile(path)}
    >
      {source && (
        <img
          src={source}
          alt={name}
          className={`size-full ${large ? "object-contain" : "object-cover"}`}
          onError={() => setBroken(true)}
        />
      )}
    </button>
  );
}
