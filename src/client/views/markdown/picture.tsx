import { ImageOff } from "lucide-react";
import { type ReactNode, use, useCallback, useState } from "react";
import { useFollowed } from "../../state/followed.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { Folder, localPath } from "./file-link.tsx";

/** Only one of the conversation's files is loaded. Any other would tell its server whatever the model put in the address. */
export function Picture({ src = "", alt }: { src?: string; alt?: string }): ReactNode {
  const conversationId = useFollowed((followed) => followed.conversationId);
  const path = localPath(src, use(Folder));
  const { value: address } = useLoaded(
    useCallback(async () => {
      if (!conversationId || !path) return undefined;
      return (await import("../previews/content.ts")).loadImage({ conversationId, path });
    }, [conversationId, path]),
  );
  const [broken, setBroken] = useState<string>();
  if (address && address !== broken)
    return (
      <img
        src={address}
        onError={() => setBroken(address)}
        alt={alt ?? ""}
        className="inline-block max-h-120 rounded-lg"
      />
    );

  return (
    <span title={src} className="rounded bg-hover px-1.5 py-0.5 text-muted text-sm">
      <ImageOff className="mr-1 inline size-3.5 align-[-2px]" />
      {t("conversation.image", { name: alt || src })}
    </span>
  );
}
