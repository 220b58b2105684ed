import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { EventOf } from "../../src/protocol/events.ts";
import type { ConversationId } from "../../src/protocol/ids.ts";
import { type App, startApp } from "../../src/testkit/app.ts";
import type { Responder } from "../../src/testkit/model-server/script.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import type { SocketClient } from "../../src/testkit/socket-client.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import type { Probed } from "./probe.ts";

export type Row = Record<string, string | number>;

export const MB = 1e6;
const SIGNALS = ["SIGINT", "SIGTERM"] as const;
const TICKS_PER_SECOND = 100;
/** So large that nothing is summarised. */
const WHOLE_CONTEXT = 100_000_000;

/** A window on one conversation. */
export interface Seat {
  id: ConversationId;
  window: SocketClient;
  /** Resolves when the window hears that the turn has finished. */
  turn(text: string): Promise<void>;
}

/** A server with every safeguard on, and the gauges on it. A conversation's prompt picks what the model answers. */
export class Rig implements AsyncDisposable {
  readonly app: App;
  /** The conversation of the first turn. */
  small: ConversationId | undefined;
  readonly #answers = new Map<string, Responder>([["Hello", () => say("Hello.")]]);

  static async create(contextWindow = WHOLE_CONTEXT): Promise<Rig> {
    const app = await startApp({
      script: (request) => rig.#answer(request),
      config: ({ baseUrl }) => ({
        routes: { local: { api: "openai-completions", baseUrl, models: [{ id: "m1", contextWindow }] } },
      }),
    });
    const rig: Rig = new Rig(app);
    return rig;
  }

  private constructor(app: App) {
    this.app = app;
    for (const signal of SIGNALS) process.once(signal, this.#interrupt);
  }

  /** Takes one turn, so that the host is warm. `GROWTH_NODE_OPTIONS` can add such options as `--cpu-prof`. */
  async serve(): Promise<void> {
    const NODE_OPTIONS = `${process.env.GROWTH_NODE_OPTIONS ?? ""} --expose-gc --import ${import.meta.resolve("./probe.ts")}`;
    await this.app.serve([], { env: { NODE_OPTIONS, GROWTH_PROBE: this.#probeFile } });
    const seat = await this.seat();
    await seat.turn("Hello");
    await seat.window.close();
    this.small = seat.id;
  }

  answer(prompt: string, responder: Responder): void {
    this.#answers.set(prompt, responder);
  }

  async seat(known?: ConversationId): Promise<Seat> {
    const { app } = this;
    const body = { workspace: app.workspace, mode: "yolo" } as const;
    const id = known ?? (await app.api.createConversation({ body })).id;
    const window = await app.connect();
    await window.follow(id, (await app.snapshot(id)).seq);

    async function turn(text: string): Promise<void> {
      const [{ outcome, failure }] = await Promise.all([nextEnd(window), app.send(id, text)]);
      assert.equal(outcome, "finished", failure?.message);
    }
    return { id, window, turn };
  }

  /** Peak memory is the host's. The database's growth leaves out its write-ahead log. */
  async measure(work: () => Promise<void>): Promise<Row> {
    await this.probe();
    const pids = this.#pids();
    for (const pid of pids) writeFileSync(`/proc/${pid}/clear_refs`, "5");
    const before = { cpu: sum(pids, cpuSeconds), written: writtenBytes(this.#pid), stored: this.storedBytes() };

    const start = performance.now();
    await work();
    const seconds = (performance.now() - start) / 1000;
    const cpu = sum(pids, cpuSeconds) - before.cpu;
    const { loopP99Ms, loopMaxMs } = await this.probe();

    return {
      seconds: round(seconds, 2),
      "CPU s": round(cpu, 2),
      "peak MB": round(sum(pids, (pid) => memoryBytes(pid, "VmHWM")) / MB),
      "database MB": round((this.storedBytes() - before.stored) / MB, 2),
      "written MB": round((writtenBytes(this.#pid) - before.written) / MB),
      "loop p99 ms": round(loopP99Ms),
      "loop max ms": round(loopMaxMs),
    };
  }

  /** What the server holds now. Handles and processes are those of its whole tree. */
  async holdings(): Promise<Row> {
    const { heapBytes } = await this.probe();
    const tree = [this.#pid, ...this.app.descendantPids()];
    return {
      "host heap MB": round(heapBytes / MB, 1),
      "host MB": round(memoryBytes(this.#pid, "VmRSS") / MB),
      handles: sum(tree, (pid) => readdirSync(`/proc/${pid}/fd`).length),
      processes: tree.length,
      "database MB": round(this.storedBytes() / MB, 1),
    };
  }

  async probe(): Promise<Probed> {
    rmSync(this.#probeFile, { force: true });
    process.kill(this.#pid, "SIGUSR2");
    await waitFor("the probe's figures", () => existsSync(this.#probeFile));
    return JSON.parse(readFileSync(this.#probeFile, "utf8"));
  }

  storedBytes(): number {
    const sql = "SELECT page_count * page_size AS bytes FROM pragma_page_count, pragma_page_size";
    return Number(this.app.sql(sql)[0]?.bytes);
  }

  count(from: string, ...values: string[]): number {
    return Number(this.app.sql(`SELECT count(*) AS count FROM ${from}`, ...values)[0]?.count);
  }

  /** With no server running, clean-up does not delete the conversations one by one. */
  async [Symbol.asyncDispose](): Promise<void> {
    for (const signal of SIGNALS) process.off(signal, this.#interrupt);
    await this.app.stop().finally(() => this.app.close());
  }

  /** The server is in a process group of its own, so Ctrl-C does not reach it. */
  readonly #interrupt = (): void => void this[Symbol.asyncDispose]().finally(() => process.exit(130));

  get #pid(): number {
    assert(this.app.server);
    return this.app.server.pid;
  }

  get #probeFile(): string {
    return join(this.app.root, "probe.json");
  }

  #pids(): number[] {
    return [this.#pid];
  }

  #answer(request: Parameters<Responder>[0]): ReturnType<Responder> {
    // The model server would keep every context that it was ever sent.
    this.app.model.requests.length = 0;
    this.app.model.sideRequests.length = 0;

    const prompt = request.messages.findLast(({ role }) => role === "user")?.text ?? "";
    return this.#answers.get(prompt)?.(request) ?? say("Go on.");
  }
}

function nextEnd({ socket, frames }: SocketClient): Promise<EventOf<"run.ended">> {
  return new Promise((resolve, reject) => {
    const onClose = (): void => reject(new Error("The window was dropped."));
    function onFrame(): void {
      const frame = frames.at(-1);
      if (frame?.kind !== "event" || frame.event.type !== "run.ended") return;
      socket.off("message", onFrame).off("close", onClose);
      resolve(frame.event);
    }
    socket.on("message", onFrame).on("close", onClose);
  });
}

function cpuSeconds(pid: number): number {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ").slice(11) ?? [];
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}

function memoryBytes(pid: number, name: "VmHWM" | "VmRSS"): number {
  return procField(pid, "status", name) * 1024;
}

/** To files, pipes and sockets. */
function writtenBytes(pid: number): number {
  return procField(pid, "io", "wchar");
}

function procField(pid: number, file: string, name: string): number {
  return Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(readFileSync(`/proc/${pid}/${file}`, "utf8"))?.[1]);
}

function sum(pids: number[], read: (pid: number) => number): number {
  return pids.reduce((total, pid) => total + read(pid), 0);
}

export function round(value: number, digits = 0): number {
  return Number(value.toFixed(digits));
}
