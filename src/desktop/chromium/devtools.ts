import type { ChildProcess } from "node:child_process";
import { EventEmitter } from "node:events";
import type { Readable, Writable } from "node:stream";

interface Incoming {
  id?: number;
  result?: unknown;
  method?: string;
  params?: unknown;
}

/** Chromium's DevTools protocol, over the two pipes of `--remote-debugging-pipe`. No port is opened. */
export class DevTools extends EventEmitter {
  readonly #output: Writable;
  #lastId = 0;

  constructor({ stdio }: ChildProcess) {
    super();
    // The pipes break when Chromium ends, which is reported as such.
    this.#output = (stdio[3] as Writable).on("error", () => {});
    const input = (stdio[4] as Readable).on("error", () => {});

    let unfinished = "";
    input.setEncoding("utf8").on("data", (text: string) => {
      const records = (unfinished + text).split("\0");
      unfinished = records.pop() ?? "";
      for (const record of records) {
        const { id, result, method, params }: Incoming = JSON.parse(record);
        this.emit(method ?? `reply ${id}`, params ?? result);
      }
    });
  }

  /** Resolves with nothing if Chromium refuses, as it does for a window that has just closed. */
  send<Result>(method: string, params: object = {}, sessionId?: string): Promise<Result | undefined> {
    this.#lastId += 1;
    const id = this.#lastId;
    this.#output.write(`${JSON.stringify({ id, method, params, sessionId })}\0`);
    return new Promise((resolve) => this.once(`reply ${id}`, resolve));
  }
}
