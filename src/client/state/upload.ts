import type { Upload } from "../../protocol/files.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { t } from "../text/translate.ts";
import { ApiError, addressOf, refusal, unreachable } from "./connection/api.ts";
import { readToken } from "./connection/identity.ts";
import { protocol } from "./connection/protocol.ts";

interface UploadOptions {
  /** Aborting rejects with the signal's reason, and the host keeps nothing. */
  signal?: AbortSignal;
  /** From 0 to 1. */
  onProgress?(share: number): void;
}

/** The conversation need not exist yet. A file that is too large is refused before any of it is sent. */
export function uploadFile(conversationId: ConversationId, file: File, options: UploadOptions = {}): Promise<Upload> {
  const { signal, onProgress } = options;

  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    if (file.size >= protocol.maxUploadBytes) {
      const message = t("files.tooLargeToUpload", { name: file.name, limit: protocol.maxUploadBytes / 2 ** 20 });
      throw new ApiError({ layer: "usage", code: "TOO_LARGE", message, hint: t("files.attachFolder") });
    }

    // `fetch` does not tell how much it has sent.
    const request = new XMLHttpRequest();
    request.open("POST", addressOf("upload", { params: { conversationId }, query: { name: file.name } }));
    request.setRequestHeader("authorization", `Bearer ${readToken()}`);
    request.responseType = "json";

    request.upload.onprogress = ({ loaded, total }) => onProgress?.(total > 0 ? loaded / total : 1);
    request.onerror = () => reject(unreachable());
    request.onabort = () => reject(signal?.reason);
    request.onload = () => {
      if (request.status === 200) resolve(request.response);
      else reject(refusal(request.status, request.response));
    };

    signal?.addEventListener("abort", () => request.abort(), { once: true });
    request.send(file);
  });
}
