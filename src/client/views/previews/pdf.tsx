import { GlobalWorkerOptions, getDocument, type PDFDocumentProxy } from "pdfjs-dist/legacy/build/pdf.mjs";
import workerAddress from "pdfjs-dist/legacy/build/pdf.worker.min.mjs?url";
import { type ReactNode, useEffect, useRef, useState } from "react";
import { VList } from "virtua";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { t } from "../../text/translate.ts";
import type { Content } from "./content.ts";
import { Footnote } from "./parts.tsx";

const ASSETS = `${location.origin}/pdf/`;
const MIN_WIDTH_PX = 1200;
const MAX_HEIGHT_PX = 8000;

GlobalWorkerOptions.workerSrc = workerAddress;

/** Pages are drawn as pictures, so no script, form or link of the file comes to life. */
export default function PdfView({ content: { name, bytes } }: { content: Content }): ReactNode {
  const [pdf, setPdf] = useState<PDFDocumentProxy | "encrypted" | "broken">();

  useEffect(() => {
    // It gets a copy, which it hands on to its worker. The page's policy allows no WebAssembly.
    const places = { cMapUrl: ASSETS, standardFontDataUrl: ASSETS, wasmUrl: ASSETS };
    const task = getDocument({ data: bytes.slice(), useWasm: false, ...places });
    task.promise.then(
      (opened) => task.destroyed || setPdf(opened),
      (error: Error) => task.destroyed || setPdf(error.name === "PasswordException" ? "encrypted" : "broken"),
    );
    return () => {
      setPdf(undefined);
      void task.destroy();
    };
  }, [bytes]);

  if (!pdf) return <Loading />;
  if (typeof pdf === "string") return <Empty text={t(`files.pdf.${pdf}`)} />;

  const numbers = Array.from({ length: pdf.numPages }, (_, index) => index + 1);
  return (
    <>
      <VList
        data={numbers}
        tabIndex={0}
        role="group"
        aria-label={name}
        className="min-h-0 flex-1 bg-sunken -outline-offset-2"
      >
        {(number) => <Page key={number} pdf={pdf} number={number} />}
      </VList>
      <Footnote notes={[t("files.pdf.pages", { count: pdf.numPages })]} />
    </>
  );
}

function Page({ pdf, number }: { pdf: PDFDocumentProxy; number: number }): ReactNode {
  const surface = useRef<HTMLCanvasElement>(null);
  const [failed, setFailed] = useState(false);

  useEffect(() => {
    const leaving = new AbortController();
    if (surface.current)
      draw(pdf, number, surface.current, leaving.signal).catch(() => setFailed(!leaving.signal.aborted));
    return () => leaving.abort();
  }, [pdf, number]);

  if (failed) return <Empty text={t("files.pdf.brokenPage", { page: number })} />;

  const label = t("files.pdf.page", { page: number, pages: pdf.numPages });
  return (
    <div className="px-4 py-2">
      <canvas
        ref={surface}
        width={210}
        height={297}
        role="img"
        aria-label={label}
        className="w-full bg-[#fff] shadow-card"
      />
    </div>
  );
}

async function draw(
  pdf: PDFDocumentProxy,
  number: number,
  canvas: HTMLCanvasElement,
  signal: AbortSignal,
): Promise<void> {
  const page = await pdf.getPage(number);
  signal.throwIfAborted();

  const { width, height } = page.getViewport({ scale: 1 });
  const widthPx = Math.max(canvas.clientWidth * devicePixelRatio, MIN_WIDTH_PX);
  const viewport = page.getViewport({ scale: Math.min(widthPx / width, MAX_HEIGHT_PX / height) });
  canvas.width = viewport.width;
  canvas.height = viewport.height;

  const task = page.render({ canvas, viewport });
  signal.addEventListener("abort", () => task.cancel());
  await task.promise;
  page.cleanup();
}
