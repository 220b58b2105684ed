import { parentPort, workerData } from "node:worker_threads";
import { Draft, Unreadable } from "./draft.ts";
import type { Answer, Limits } from "./exchange.ts";

const { bytes, limits }: { bytes: Uint8Array<ArrayBuffer>; limits: Limits } = workerData;

// Loaded outside `parse`, so that a damaged installation is not taken for a damaged file.
const isZip = bytes[0] === 0x50 && bytes[1] === 0x4b;
const { read } = isZip ? await import("./office.ts") : await import("./pdf.ts");

async function parse(): Promise<Answer> {
  try {
    const draft = new Draft(limits.characters);
    return draft.finish(await read(bytes, draft, limits));
  } catch (error) {
    return { problem: error instanceof Unreadable ? error.problem : "broken" };
  }
}

parentPort?.postMessage(await parse());
