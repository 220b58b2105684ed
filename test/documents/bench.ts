import { readFileSync } from "node:fs";
import { join } from "node:path";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { createDocuments, LIMITS } from "../../src/host/tools/documents/documents.ts";
import { workbench } from "../tools/bench.ts";

export const fixture = (name) => readFileSync(join(import.meta.dirname, "fixtures", name));

const env = { PATH: process.env.PATH, BELAY_BWRAP: process.env.BELAY_BWRAP };
const sandbox = await openSandbox({ env, log: { info() {}, warn() {}, error() {} } });

/** The file tools, with the built parser in its sandbox, on a workspace that holds `content` as "file". */
export function open(content, { images = true, ...limits } = {}, onStart = (_child) => {}) {
  const started = [];
  function startWorker(script, readable) {
    const child = sandbox.startWorker(script, readable);
    started.push(child);
    onStart(child);
    return child;
  }

  const dist = join(import.meta.dirname, "../../dist");
  const documents = createDocuments({ ...sandbox, startWorker }, dist, { ...LIMITS, ...limits });
  const bench = workbench({ file: content }, { documents, images });
  return { ...bench, started, read: (args = {}) => bench.say("read", { path: "file", ...args }) };
}
