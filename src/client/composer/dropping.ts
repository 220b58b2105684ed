import { type ClipboardEvent, useEffect, useState } from "react";
import { t } from "../text/translate.ts";
import { attachFiles, refuse } from "./uploads.ts";

/** Takes files that are dropped anywhere in the window. True while some are held over it. */
export function useDropping(place: string): boolean {
  const [over, setOver] = useState(false);

  useEffect(() => {
    const mounted = new AbortController();

    function follow(event: DragEvent): void {
      const { type, dataTransfer, relatedTarget } = event;
      if (event.defaultPrevented || !dataTransfer?.types.includes("Files")) return;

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
  // Office programs put a picture of the selection beside its text.
  const isRichText = types.includes("text/html") && types.includes("text/plain");
  if (files.length === 0 || isRichText) return;

  event.preventDefault();
  attachTransferred(place, event.clipboardData);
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
