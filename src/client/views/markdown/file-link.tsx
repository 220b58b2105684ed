import { createContext, type ReactNode, useCallback } from "react";
import type { ConversationId } from "../../../protocol/ids.ts";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import { openFile } from "../../state/open-file.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";

/** Ends in an extension, and perhaps in a line number. */
const PATH = /^([^\n:*?"<>|(){}=]{1,300}\.[a-z]\w{0,7})(?::\d+(?:[:-]\d+)?|#L\d+)?$/i;

/** Where relative links start: the folder of the file that is previewed, with its slash. Empty for the workspace. */
export const Folder = createContext("");

/** The file that an address names. Undefined for one with a scheme or a host. */
export function localPath(address: string, folder: string): string | undefined {
  const written = address.replace(/[?#].*/s, "");
  if (!written || /^([a-z][\w+-]*:(?!\d+$)|\/\/)/i.test(written)) return undefined;

  const path = written.replace(/(%[\da-f]{2})+/gi, (escapes) =>
    new TextDecoder().decode(Uint8Array.from(escapes.slice(1).split("%"), (hex) => Number.parseInt(hex, 16))),
  );
  return path.startsWith("/") ? path : folder + path;
}

/** Opens a preview if `text` names a file of the conversation's, and is plain otherwise. */
export function FileLink({ text, children }: { text: string; children: ReactNode }): ReactNode {
  const conversationId = useFollowed((followed) => followed.conversationId);
  const path = PATH.exec(text)?.[1];
  if (!conversationId || !path) return children;

  return (
    <LinkIfThere key={path} conversationId={conversationId} path={path}>
      {children}
    </LinkIfThere>
  );
}

interface LinkProps {
  conversationId: ConversationId;
  path: string;
  children: ReactNode;
}

function LinkIfThere({ conversationId, path, children }: LinkProps): ReactNode {
  const found = useLoaded(
    useCallback(() => call("lookUpFile", { params: { conversationId }, query: { path } }), [conversationId, path]),
  ).value?.path;
  if (!found) return children;

  return (
    <button
      type="button"
      title={t("conversation.preview", { path })}
      className="select-text text-left text-accent underline-offset-2 hover:underline"
      onClick={() => openFile(found)}
    >
      {children}
    </button>
  );
}
