import { useEffect } from "react";
import { create } from "zustand";
import type { ConversationId } from "../../protocol/ids.ts";
import { call, failureOf } from "../state/connection/api.ts";
import { randomId } from "../state/connection/identity.ts";
import { protocol } from "../state/connection/protocol.ts";
import { changeUnsent, readUnsent, type UnsentFile, uploadOwner } from "../state/unsent.ts";
import { uploadFile } from "../state/upload.ts";
import { language, t } from "../text/translate.ts";
import { wordFailure, wordLater } from "../text/words.ts";

const INTERRUPTED = "belay.interrupted.";
const THUMBNAIL_PX = 96;
/** Thumbnails are stored with the unsent message, and the browser's storage is small. */
const MAX_THUMBNAILS = 24;

export interface PendingUpload {
  id: string;
  name: string;
  /** From 0 to 1. */
  share: number;
  canceler: AbortController;
}

interface Uploading {
  pending: PendingUpload[];
  /** Why something was not attached. */
  refusals: string[];
}

const IDLE: Uploading = { pending: [], refusals: [] };

/** By place. It outlives the composer, so an upload goes on while the person looks at another page. */
const useUploadings = create<Record<string, Uploading>>(() => ({}));

// A page cannot open a file again by itself, so the next one can only say which are missing.
window.addEventListener("pagehide", ({ persisted }) => {
  if (persisted) return;
  for (const [place, { pending }] of Object.entries(useUploadings.getState())) {
    sessionStorage.setItem(INTERRUPTED + place, JSON.stringify(pending.map(({ name }) => name)));
  }
});

export function useUploading(place: string): Uploading {
  useEffect(() => {
    const names: string[] = JSON.parse(sessionStorage.getItem(INTERRUPTED + place) ?? "[]");
    sessionStorage.removeItem(INTERRUPTED + place);
    for (const name of names) refuse(place, t("composer.attach.interrupted", { name }));
  }, [place]);

  return useUploadings((places) => places[place] ?? IDLE);
}

/** One at a time, which keeps their order and leaves the browser's connections free for everything else. */
export async function attachFiles(place: string, files: File[]): Promise<void> {
  dismissRefusals(place);
  if (files.length === 0) return;

  if (readUnsent(place).files.length + read(place).pending.length + files.length > protocol.maxAttachedFiles) {
    refuse(place, t("composer.attach.tooMany", { limit: protocol.maxAttachedFiles.toLocaleString(language) }));
    return;
  }

  const owner = uploadOwner(place);
  const batch = files.map((file) => ({
    file,
    upload: { id: randomId(), name: file.name, share: 0, canceler: new AbortController() },
  }));
  changePending(place, (pending) => [...pending, ...batch.map(({ upload }) => upload)]);

  for (const { file, upload } of batch) await transfer(place, owner, file, upload);
}

export function cancelUpload(place: string, { id, canceler }: PendingUpload): void {
  canceler.abort();
  changePending(place, (pending) => pending.filter((other) => other.id !== id));
}

export async function detachFiles(place: string, files: UnsentFile[]): Promise<void> {
  const params = { conversationId: uploadOwner(place) };
  changeUnsent(place, { files: readUnsent(place).files.filter((file) => !files.includes(file)) });

  for (const { path, borrowed } of files) {
    // One that cannot be removed now goes with its conversation, or with the host's sweep.
    if (!borrowed) await call("removeUpload", { params, query: { path } }).catch(() => {});
  }
}

export function refuse(place: string, reason: string): void {
  update(place, { refusals: [...new Set([...read(place).refusals, reason])] });
}

export function dismissRefusals(place: string): void {
  update(place, { refusals: [] });
}

async function transfer(place: string, owner: ConversationId, file: File, upload: PendingUpload): Promise<void> {
  const { signal } = upload.canceler;
  const onProgress = (share: number): void =>
    changePending(place, (pending) => pending.map((other) => (other.id === upload.id ? { ...other, share } : other)));

  try {
    const { path } = await uploadFile(owner, file, { signal, onProgress });
    const thumbnail = readUnsent(place).files.length < MAX_THUMBNAILS ? await drawThumbnail(file) : undefined;

    if (signal.aborted) await detachFiles(place, [{ path }]);
    else changeUnsent(place, { files: [...readUnsent(place).files, { path, thumbnail }] });
  } catch (error) {
    if (signal.aborted) return;

    const failure = failureOf(error);
    const reason = wordFailure(failure, await wordLater(failure));
    refuse(place, failure.code === "TOO_LARGE" ? reason : t("composer.attach.failed", { name: file.name, reason }));
  } finally {
    cancelUpload(place, upload);
  }
}

/** Undefined for anything that the browser cannot draw. */
async function drawThumbnail(file: File): Promise<string | undefined> {
  if (!file.type.startsWith("image/")) return undefined;
  const image = await createImageBitmap(file).catch(() => undefined);
  if (!image) return undefined;

  const canvas = Object.assign(document.createElement("canvas"), { width: THUMBNAIL_PX, height: THUMBNAIL_PX });
  const side = Math.min(image.width, image.height);
  const [left, top] = [(image.width - side) / 2, (image.height - side) / 2];
  canvas.getContext("2d")?.drawImage(image, left, top, side, side, 0, 0, THUMBNAIL_PX, THUMBNAIL_PX);
  image.close();
  return canvas.toDataURL("image/webp");
}

function read(place: string): Uploading {
  return useUploadings.getState()[place] ?? IDLE;
}

function update(place: string, change: Partial<Uploading>): void {
  useUploadings.setState({ [place]: { ...read(place), ...change } });
}

function changePending(place: string, change: (pending: PendingUpload[]) => PendingUpload[]): void {
  update(place, { pending: change(read(place).pending) });
}
