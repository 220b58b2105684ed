import { type ClipboardEvent, useEffect, useState } from "react";
import { nativeAlert } from "../state/native.ts";
import { t } from "../text/translate.ts";
import { attachFiles, refuse } from "./uploads.ts";

/** Takes files that are dropped anywhere in the window. True while some are held over it. */
export function useDropping(place: string): boolean {
  const [over, setOver] = useState(false);

  useEffect(() => {
    const mounted = new AbortController();

    function follow(event: DragEvent): void {
      const { type, dataTransfer, relatedTarget } = event;
      if (event.defaultPrevented || !dataTransfer) return;
      if (isWithheld(dataTransfer)) {
        event.preventDefault();
        if (type === "drop") refuse(place, t("composer.attach.withheld"));
      }
      if (!dataTransfer.types.includes("Files")) return;

      event.preventDefault();
      setOver(type === "dragover" || (type === "dragleave" && relatedTarget !== null));
      if (type === "drop") attachTransferred(place, dataTransfer);
    }

    for (const type of ["dragover", "dragleave", "drop"] as const) {
      window.addEventListener(type, follow, { signal: mounted.signal });
    }
    return () => mounted.abort();
  }, [place]);

  return over;
}

export function attachPasted(place: string, event: ClipboardEvent): void {
  const { files, types } = event.clipboardData;
  // WebKitGTK leaves a picture out of the event.
  if (types.length === 0 && nativeAlert) void attachCopiedPicture(place);
  if (isWithheld(event.clipboardData)) refuse(place, t("composer.attach.withheld"));

  // Office programs put a picture of the selection beside its text.
  const isRichText = types.includes("text/html") && types.includes("text/plain");
  if (files.length === 0 || isRichText) return;

  event.preventDefault();
  attachTransferred(place, event.clipboardData);
}

/** Of a file manager's file, WebKitGTK gives a page only an empty list of addresses. */
function isWithheld(transfer: DataTransfer): boolean {
  const { types } = transfer;
  return (
    Boolean(nativeAlert) &&
    types.includes("text/uri-list") &&
    !types.includes("Files") &&
    !transfer.getData("text/uri-list")
  );
}

async function attachCopiedPicture(place: string): Promise<void> {
  const type = "image/png";
  try {
    const item = (await navigator.clipboard.read()).find(({ types }) => types.includes(type));
    if (item) await attachFiles(place, [new File([await item.getType(type)], "image.png", { type })]);
  } catch {
    refuse(place, t("composer.attach.withheld"));
  }
}

function attachTransferred(place: string, { items }: DataTransfer): void {
  const entries = [...items].filter(({ kind }) => kind === "file");
  const files = entries.filter((item) => !item.webkitGetAsEntry()?.isDirectory);

  void attachFiles(
    place,
    files.flatMap((item) => item.getAsFile() ?? []),
  );
  if (files.length < entries.length) refuse(place, t("composer.attach.droppedFolder"));
}
