import { subtle } from "node:crypto";
import { addAbortListener, EventEmitter, once } from "node:events";
import { join } from "node:path";
import { LRUCache } from "lru-cache";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { ToolError } from "../tool.ts";
import { findLibreOffice } from "./libreoffice.ts";
import { Answer, type Job, type Limits, type Order } from "./parser/exchange.ts";

const MAX_RUNNING = 2;
const KEPT_MS = 15 * 60_000;
/** How long a parser may outlive its own time limit before it is killed. */
const GRACE_MS = 10_000;
/** In JSON, at worst, with room for the list of parts. */
const BYTES_PER_CHARACTER = 8;

export type Parse = (job: Job, bytes: Buffer<ArrayBuffer>, signal: AbortSignal) => Promise<Answer>;

/** Parses each file in a confined process of its own, and remembers the answer by the file's content. */
export function createParser(sandbox: Sandbox, folder: string, limits: Limits): Parse {
  const answers = new LRUCache<string, Answer>({
    max: 1000,
    maxSize: 4 * limits.characters,
    sizeCalculation: (answer) => lengthOf(answer) + 1,
    ttl: KEPT_MS,
    ttlAutopurge: true,
    updateAgeOnGet: true,
  });
  const running = new Set<string>();
  const events = new EventEmitter().setMaxListeners(0);

  async function parse(job: Job, bytes: Buffer<ArrayBuffer>, signal: AbortSignal): Promise<Answer> {
    const key = JSON.stringify(job) + Buffer.from(await subtle.digest("SHA-256", bytes)).toString("hex");
    while (!answers.has(key) && (running.has(key) || running.size >= MAX_RUNNING)) {
      await once(events, "ended", { signal });
    }

    const known = answers.get(key);
    if (known) return known;

    running.add(key);
    try {
      const answer = await run(job, bytes, signal);
      // A busy machine may be the cause, so that one is tried again.
      if (!("problem" in answer && answer.problem === "time")) answers.set(key, answer);
      return answer;
    } finally {
      running.delete(key);
      events.emit("ended");
    }
  }

  async function run(job: Job, bytes: Buffer, signal: AbortSignal): Promise<Answer> {
    signal.throwIfAborted();
    const converter = "libreOffice" in job && job.libreOffice ? findLibreOffice() : undefined;
    const readable = [folder, ...(converter?.readable ?? [])];
    const child = sandbox.startWorker(join(folder, "main.js"), readable, converter !== undefined);
    const chunks: Buffer[] = [];
    let room = limits.characters * BYTES_PER_CHARACTER;
    const timeout = AbortSignal.timeout(limits.timeMs + GRACE_MS);
    using _stopping = addAbortListener(AbortSignal.any([signal, timeout]), () => child.kill());

    child.stdout.on("data", (chunk: Buffer) => {
      room -= chunk.length;
      if (room < 0) child.kill();
      else chunks.push(chunk);
    });
    child.stdin.write(`${JSON.stringify({ job, limits } satisfies Order)}\n`);
    child.stdin.end(bytes);

    const code = await child.ended;
    const complaint = child.stderrTail();
    signal.throwIfAborted();
    if (timeout.aborted) return { problem: "time" };
    if (room < 0) return { problem: "size" };
    if (complaint.includes("out of memory")) return { problem: "memory" };
    if (code !== 0) {
      const cause = complaint.match(/^\w*Error.{0,200}/m)?.[0] ?? `exit code ${code}`;
      throw new ToolError(`Belay's document parser failed (${cause}). If that happens again, reinstall Belay.`);
    }
    return Answer.parse(JSON.parse(Buffer.concat(chunks).toString()));
  }

  return parse;
}

function lengthOf(answer: Answer): number {
  if ("images" in answer) return answer.images.reduce((sum, { data }) => sum + data.length, 0);
  if ("pdf" in answer) return answer.pdf.length;
  return "text" in answer ? answer.text.length : 0;
}
