import type { Readable, Writable } from "node:stream";
import pLimit from "p-limit";
import { readRecords } from "./records.ts";

const MAX_RECORD_BYTES = 128 * 1024 * 1024;

/** What one side of a pipe can be asked. */
export type Methods = Record<string, { params: unknown; result: unknown }>;

export type Handlers<Own extends Methods> = {
  [Name in keyof Own]: (params: Own[Name]["params"]) => Own[Name]["result"] | Promise<Own[Name]["result"]>;
};

export interface PeerOptions<Own extends Methods> {
  input: Readable;
  output: Writable;
  /** Called in the order of arrival. What one throws goes back to the caller. */
  handlers: Handlers<Own>;
  /** Hears of a line that was skipped. It is never given the line's content. */
  onBadRecord(problem: string): void;
  maxRecordBytes?: number;
}

interface Frame {
  type?: unknown;
  id?: unknown;
  method?: unknown;
  params?: unknown;
  result?: unknown;
  error?: unknown;
}

/** Requests and replies in both directions over JSON Lines. Replies may come in any order. */
export class Peer<Own extends Methods, Other extends Methods> {
  /** Resolves when the other side has closed its end. */
  readonly ended: Promise<void>;
  readonly #options: PeerOptions<Own>;
  readonly #maxBytes: number;
  readonly #pending = new Map<unknown, PromiseWithResolvers<unknown>>();
  readonly #oneAtATime = pLimit(1);
  #nextId = 1;
  #closedBy: Error | undefined;

  constructor(options: PeerOptions<Own>) {
    this.#options = options;
    this.#maxBytes = options.maxRecordBytes ?? MAX_RECORD_BYTES;
    // A broken pipe means that the other side is gone, which its owner reports through `close`.
    options.output.on("error", () => {});
    this.ended = this.#read();
  }

  async request<Name extends keyof Other>(method: Name, params: Other[Name]["params"]): Promise<Other[Name]["result"]> {
    if (this.#closedBy) throw this.#closedBy;

    const id = this.#nextId++;
    const reply = Promise.withResolvers<unknown>();
    this.#send({ type: "request", id, method, params });
    this.#pending.set(id, reply);
    return reply.promise;
  }

  /** Rejects all that is pending, and every later request, with `reason`. */
  close(reason: Error): void {
    this.#closedBy ??= reason;
    for (const reply of this.#pending.values()) reply.reject(this.#closedBy);
    this.#pending.clear();
  }

  /**
   * One record is handed to the pipe at a time. Reading never waits for writing, so two full pipes cannot deadlock, and
   * a caller that awaits its reply is held back by a reader that is slow.
   */
  #send(frame: Frame): void {
    const line = Buffer.from(`${JSON.stringify(frame)}\n`);
    if (line.length > this.#maxBytes) {
      throw new Error(`A record of ${line.length} bytes is over the pipe's limit of ${this.#maxBytes}.`);
    }
    void this.#oneAtATime(() => new Promise((written) => this.#options.output.write(line, written)));
  }

  async #read(): Promise<void> {
    try {
      for await (const record of readRecords(this.#options.input, this.#maxBytes)) {
        if (record.kind === "bad") this.#options.onBadRecord(record.problem);
        else if (!this.#closedBy) this.#receive(record.value ?? {});
      }
    } catch (error) {
      this.#options.onBadRecord(`the pipe broke (${(error as { code?: string }).code ?? (error as Error).name})`);
    }
  }

  #receive(frame: Frame): void {
    if (frame.type === "request") {
      void this.#answer(frame);
      return;
    }

    const reply = frame.type === "reply" ? this.#pending.get(frame.id) : undefined;
    if (!reply) {
      this.#options.onBadRecord(frame.type === "reply" ? "a reply matches no request" : "a record has an unknown type");
      return;
    }

    this.#pending.delete(frame.id);
    if (typeof frame.error === "string") reply.reject(new Error(frame.error));
    else reply.resolve(frame.result);
  }

  async #answer({ id, method, params }: Frame): Promise<void> {
    const { handlers } = this.#options;
    try {
      const handler = typeof method === "string" && Object.hasOwn(handlers, method) ? handlers[method] : undefined;
      if (!handler) throw new Error("There is no such method.");
      this.#send({ type: "reply", id, result: await handler(params) });
    } catch (error) {
      this.#send({ type: "reply", id, error: error instanceof Error ? error.message : String(error) });
    }
  }
}
