import { FileText } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import type { ConversationId } from "../../protocol/ids.ts";
import { request } from "../state/connection/api.ts";
import { openFile } from "../state/open-file.ts";
import { shortPath } from "../state/short-path.ts";
import { folderName } from "../text/format.ts";
import { Visible } from "../text/visible.tsx";

const TAG = "flex h-8 max-w-64 items-center gap-1.5 rounded-lg border bg-surface px-2.5 text-sm hover:bg-sunken";

export function FileTag({ path, icon }: { path: string; icon: ReactNode }): ReactNode {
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

  if (broken) return <FileTag path={path} icon={<FileText className="text-faint" />} />;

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
