import { FileText, Folder } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "../text/translate.ts";
import { FileTag, Thumbnail } from "../views/file-tags.tsx";
import type { TextMessage } from "./branches/state.ts";

/** No SVG: a blob's address has the page's origin, and an SVG opened there could run scripts. */
const IMAGE = /\.(png|jpe?g|gif|webp)$/i;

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
          <FileTag path={path} icon={<Folder className="text-faint" />} />
        </li>
      ))}
      {attachedFiles.map((path) => (
        <li key={path}>
          {IMAGE.test(path) ? (
            <Thumbnail conversationId={conversationId} path={path} />
          ) : (
            <FileTag path={path} icon={<FileText className="text-faint" />} />
          )}
        </li>
      ))}
    </ul>
  );
}
