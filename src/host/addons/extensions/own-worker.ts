import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { setTimeout as pause } from "node:timers/promises";
import { z } from "zod";
import { BelayError } from "../../../protocol/failure.ts";
import {
  Asking,
  Completion,
  Entering,
  type ExtendedHostMethods,
  type Loaded,
  NestedCall,
  Remark,
  Report,
} from "../../../protocol/pipe/extensions.ts";
import type { Handlers } from "../../../protocol/pipe/peer.ts";
import { type HostMethods, ModelCall, ToolSubmission } from "../../../protocol/pipe/worker.ts";
import type { Log } from "../../base/log/log.ts";
import type { Member } from "./members.ts";
import { Watchdog } from "./watchdog.ts";
import { Worker } from "./worker.ts";

const PULSE_MS = 2000;
/** Beyond the longest limit of a handler, so that a handler that spins is caught first, and by name. */
const PULSE_MARGIN_SECONDS = 20;
const SHUTDOWN_MS = 2000;
const MAX_HELD_REMARKS = 20;

export type Service = Handlers<Pick<ExtendedHostMethods, "remark" | "ask" | "withdraw" | "call" | "complete">>;

/** The worker of one session with extensions. It is killed when their code takes too long. */
export class OwnWorker {
  readonly worker: Worker;
  report: Loaded[] = [];
  /** The key of the extension whose code was entered last. */
  suspect: string | undefined;
  session: Handlers<HostMethods> | undefined;
  readonly #watchdog = new Watchdog();
  readonly #members: Member[];
  readonly #held: Remark[] = [];
  #service: Service | undefined;
  #retiring: Promise<void> | undefined;

  constructor(child: ChildProcessWithoutNullStreams, members: Member[], log: Log) {
    this.#members = members;
    this.worker = new Worker(child, this.#handlers(), log);
    void this.worker.exited.then(() => this.#watchdog.close());
    void this.#takePulse();
  }

  /** Answers its extensions for one run. */
  serve(service: Service): Disposable {
    this.#service = service;
    for (const remark of this.#held.splice(0)) void service.remark(remark);
    return {
      [Symbol.dispose]: () => {
        this.#service = undefined;
      },
    };
  }

  /** Gives the extensions a moment to clean up, while their session is `closing`. It may be called twice. */
  retire(closing?: Promise<unknown>): Promise<void> {
    this.session = undefined;
    this.#service = undefined;
    this.#retiring ??= Promise.race([closing, pause(SHUTDOWN_MS, undefined, { ref: false })]).then(() =>
      this.worker.kill(),
    );
    return this.#retiring;
  }

  /** The worker is not trusted: what it sends is parsed here. */
  #handlers(): Handlers<HostMethods & ExtendedHostMethods> {
    const watchdog = this.#watchdog;
    const hear =
      <Params>(schema: z.ZodType<Params>, act: (params: Params) => unknown) =>
      (params: Params): null => {
        act(schema.parse(params));
        return null;
      };

    return {
      model: (call) => watchdog.paused(() => during(this.session).model(ModelCall.parse(call))),
      tool: (params) => {
        const submission = ToolSubmission.parse(params);
        return watchdog.paused(() => during(this.session).tool(submission));
      },
      ask: (asking) => watchdog.paused(() => this.#service?.ask(Asking.parse(asking)) ?? null),
      call: (call) => watchdog.paused(() => during(this.#service).call(NestedCall.parse(call))),
      complete: (completion) => watchdog.paused(() => during(this.#service).complete(Completion.parse(completion))),
      withdraw: hear(z.string(), (id) => this.#service?.withdraw(id)),
      enter: hear(Entering, (entering) => this.#enter(entering)),
      leave: hear(z.int(), (id) => watchdog.stop(id)),
      report: hear(Report, (report) => {
        this.report = report;
      }),
      remark: hear(Remark, (remark) => {
        if (this.#service) void this.#service.remark(remark);
        else if (remark.kind !== "stop" && this.#held.length < MAX_HELD_REMARKS) this.#held.push(remark);
      }),
    };
  }

  /** The host waits for the worker here, so the clocks run, though the worker's request for the call is still open. */
  execute(callId: string): Promise<unknown> {
    return this.#watchdog.running(() => this.worker.pipe.request("execute", { callId }));
  }

  #enter({ id, key, what }: Entering): void {
    const member = this.#members.find((candidate) => candidate.key === key);
    if (!member) throw new Error("There is no such extension.");

    const { timeoutSeconds } = member.config;
    this.suspect = key;
    this.#watchdog.start(id, timeoutSeconds, () =>
      this.#giveUp(`The extension "${member.name}" took over ${timeoutSeconds} s in its ${what}.`),
    );
  }

  /** Code can also spin in a timer, outside any handler. */
  async #takePulse(): Promise<void> {
    const seconds = Math.max(...this.#members.map(({ config }) => config.timeoutSeconds)) + PULSE_MARGIN_SECONDS;
    while (this.worker.alive) {
      this.#watchdog.start("pulse", seconds, () =>
        this.#giveUp(`An extension kept its process busy for ${seconds} s.`),
      );
      await this.worker.pipe.request("hello", null).catch(() => {});
      this.#watchdog.stop("pulse");
      await pause(PULSE_MS, undefined, { ref: false });
    }
  }

  #giveUp(message: string): void {
    const hint =
      "Its process was ended, and the next run starts a new one. Mend it, raise its timeoutSeconds or switch it off.";
    void this.worker.kill(new BelayError({ layer: "extension", code: "TIMEOUT", message, hint }));
  }
}

function during<Server>(server: Server | undefined): Server {
  if (!server) throw new Error("In Belay this is possible only during a turn.");
  return server;
}
