import { parentPort, workerData } from "node:worker_threads";
import { Draft, Unreadable } from "./draft.ts";
import type { Answer, Order } from "./exchange.ts";
import { convertFax, isFax } from "./fax.ts";

const { bytes, job, limits }: Order & { bytes: Uint8Array<ArrayBuffer> } = workerData;

/** The code is loaded apart from its use, so that a damaged installation is not taken for a damaged file. */
async function load(): Promise<() => Promise<Answer> | Answer> {
  if (job.kind === "image" && isFax(Buffer.from(bytes.buffer))) {
    const { drawPages } = await import("./pdf/draw.ts");
    return () => convertFax(Buffer.from(bytes.buffer), drawPages);
  }
  if (job.kind === "image") {
    const { convertImage } = await import("./image.ts");
    return () => convertImage(Buffer.from(bytes.buffer));
  }
  if (job.kind === "pages") {
    const { drawPages } = await import("./pdf/draw.ts");
    return () => drawPages(bytes, job.pages);
  }
  if (job.kind === "pdf") {
    const { print } = await import("./libreoffice.ts");
    return () => ({ pdf: print(bytes, job.libreOffice, limits) });
  }

  const draft = new Draft(limits.characters);
  const { libreOffice } = job;
  if (libreOffice) {
    const [{ convert }, { read }] = [await import("./libreoffice.ts"), await import("./office.ts")];
    return async () => draft.finish(await read(convert(bytes, libreOffice, limits), draft, limits));
  }

  const isZip = bytes[0] === 0x50 && bytes[1] === 0x4b;
  const { read } = isZip ? await import("./office.ts") : await import("./pdf/read.ts");
  return async () => draft.finish(await read(bytes, draft, limits));
}

const work = await load();
try {
  parentPort?.postMessage(await work());
} catch (error) {
  parentPort?.postMessage({ problem: error instanceof Unreadable ? error.problem : "broken" } satisfies Answer);
}
