import { setTimeout as pause } from "node:timers/promises";
import { BelayError } from "../../../protocol/failure.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import {
  type HostMethods,
  type Loaded,
  type ProcessMethods,
  REPLIES,
  REQUESTS,
  type Request,
} from "../../../protocol/pipe/extensions.ts";
import { type Handlers, type Methods, Peer } from "../../../protocol/pipe/peer.ts";
import { findMismatches } from "../../../protocol/pipe/version.ts";
import { listIssues } from "../../base/config/mistakes.ts";
import type { Log } from "../../base/log/log.ts";
import { badBuild } from "../../base/manifest.ts";
import { keepTail } from "../../sandbox/processes.ts";
import type { RunningCommand } from "../../sandbox/sandbox.ts";
import type { Installed } from "./installed.ts";
import { Watchdog } from "./watchdog.ts";
import type { WriteWatch } from "./write-watch.ts";

const START_TIMEOUT_MS = 60_000;
const HOOK_SECONDS = 30;
/** A search, an export or a server's tool takes its time, and the person can see it work. */
const WORK_SECONDS = 600;
const PULSE_MS = 2000;
/** Beyond the longest limit of a handler, so that a handler that spins is caught first, and by name. */
const PULSE_MARGIN_SECONDS = 20;
const SHUTDOWN_MS = 2000;
const MAX_HELD_REMARKS = 20;

/** What a run answers. The rest is about the process itself. */
export type RunHandlers = Omit<Handlers<HostMethods>, "enter" | "leave" | "report">;

/** The process of one conversation's extensions. It is not trusted, and is killed when their code takes too long. */
export class ExtensionProcess {
  /** What they offer. */
  report: Loaded[] = [];
  /** The key of the extension whose code was entered last. */
  suspect: string | undefined;
  /** A protected file has been replaced, and so is no longer read-only in its sandbox. */
  isOutdated = false;
  readonly watchdog = new Watchdog();
  readonly exited: Promise<void>;

  readonly #child: RunningCommand;
  readonly #pipe: Peer<Methods, ProcessMethods>;
  readonly #extensions: Installed[];
  readonly #heldRemarks: Request<"remark">[] = [];
  #run: RunHandlers | undefined;
  #writes: WriteWatch | undefined;
  #closing: Promise<void> | undefined;
  #alive = true;

  constructor(child: RunningCommand, extensions: Installed[], log: Log) {
    const { channels } = child;
    if (!channels) throw new Error("The sandbox gave the extensions' process no channels.");
    const stderrTail = keepTail(channels.errors);
    this.#child = child;
    this.#extensions = extensions;

    const names = Object.keys(REQUESTS) as (keyof HostMethods)[];
    const handlers = names.map((name) => [name, (params: unknown) => this.#answer(name, this.#parse(name, params))]);
    this.#pipe = new Peer({
      input: child.output,
      output: channels.input,
      handlers: Object.fromEntries(handlers),
      onBadRecord: (problem) => log.warn({ problem }, "skipped a line from the extensions' process"),
    });

    this.exited = child.ended.then((exitCode) => {
      if (this.#alive) log.error({ exitCode, stderr: stderrTail() }, "the extensions' process ended");
      this.#end(exitFailure(say("extensions.exited", { exitCode })));
      this.watchdog.close();
    });
  }

  get alive(): boolean {
    return this.#alive;
  }

  /** Kills a process that does not answer in time, or whose versions are not those of the matrix. */
  async handshake(): Promise<void> {
    const timeout = exitFailure(say("extensions.silent", { seconds: START_TIMEOUT_MS / 1000 }));
    const timer = setTimeout(() => void this.kill(timeout), START_TIMEOUT_MS);
    const mismatches = findMismatches(await this.#pipe.request("hello", null).finally(() => clearTimeout(timer)));
    if (mismatches.length === 0) return void this.#takePulse();

    await this.kill();
    throw badBuild(say("extensions.mismatch", { mismatches: mismatches.join("; ") }));
  }

  async request<Name extends keyof typeof REPLIES>(
    name: Name,
    params: ProcessMethods[Name]["params"],
  ): Promise<ProcessMethods[Name]["result"]> {
    return REPLIES[name].parse(await this.#pipe.request(name, params)) as ProcessMethods[Name]["result"];
  }

  /** Answers its extensions for one run. */
  serve(run: RunHandlers, writes?: WriteWatch): Disposable {
    this.#run = run;
    this.#writes = writes;
    for (const remark of this.#heldRemarks.splice(0)) void run.remark(remark);

    return {
      [Symbol.dispose]: () => {
        this.#run = undefined;
        this.#writes = undefined;
      },
    };
  }

  /** Gives the extensions a moment to clean up. From here on, nothing that they ask has any effect. */
  close(): Promise<void> {
    this.#run = undefined;
    this.#closing ??= Promise.race([
      this.request("close", null).catch(() => {}),
      pause(SHUTDOWN_MS, undefined, { ref: false }),
    ]).then(() => this.kill());
    return this.#closing;
  }

  kill(reason = exitFailure(say("extensions.shutDown"))): Promise<void> {
    this.#end(reason);
    this.#child.stop();
    return this.exited;
  }

  #end(reason: BelayError): void {
    this.#alive = false;
    this.#pipe.close(reason);
  }

  /** Pi would take a refused `loop` for a failed reply, and nothing waits on `record`, so nobody would hear of either. */
  #parse(name: keyof HostMethods, params: unknown): never {
    const { data, error } = REQUESTS[name].safeParse(params);
    if (!error) return data as never;

    const message = say("extensions.unusableResult", { issues: listIssues(error) });
    const failure = new BelayError({ layer: "extension", code: "FAILED", message, hint: say("extensions.mendOrOff") });
    if (name === "loop" || name === "record") void this.kill(failure);
    throw failure;
  }

  #answer(name: keyof HostMethods, params: never): unknown {
    if (name === "enter") return this.#enter(params);
    if (name === "leave") this.#leave(params);
    else if (name === "report") this.report = params;
    else if (this.#run) return this.#run[name](params);
    else if (name === "remark") this.#hold(params);
    else if (name !== "ask" && name !== "withdraw") throw new Error("In Belay this is possible only during a turn.");
    return null;
  }

  #hold(remark: Request<"remark">): void {
    if (remark.kind !== "stop" && this.#heldRemarks.length < MAX_HELD_REMARKS) this.#heldRemarks.push(remark);
  }

  async #enter({ id, key, what }: Request<"enter">): Promise<null> {
    const extension = this.#extensions.find((candidate) => candidate.key === key);
    if (!extension) throw new Error("There is no such extension.");

    const writes = this.#writes;
    if (writes) await this.watchdog.paused(() => writes.enter(id));

    const { timeoutSeconds = /^(tool|command) /.test(what) ? WORK_SECONDS : HOOK_SECONDS } = extension.config;
    this.suspect = key;
    this.watchdog.start(id, timeoutSeconds, () =>
      this.#giveUp(say("extensions.tooSlow", { name: extension.name, seconds: timeoutSeconds, what: nameWork(what) })),
    );
    return null;
  }

  #leave(id: Request<"leave">): void {
    this.watchdog.stop(id);
    this.#writes?.leave(id);
  }

  /** Code can also spin in a timer, outside any handler. */
  async #takePulse(): Promise<void> {
    const seconds =
      Math.max(0, ...this.#extensions.map(({ config }) => config.timeoutSeconds ?? HOOK_SECONDS)) +
      PULSE_MARGIN_SECONDS;

    while (this.#alive) {
      this.watchdog.start("pulse", seconds, () => this.#giveUp(say("extensions.busy", { seconds })));
      await this.#pipe.request("hello", null).catch(() => {});
      this.watchdog.stop("pulse");
      await pause(PULSE_MS, undefined, { ref: false });
    }
  }

  #giveUp(message: Text): void {
    const hint = say("extensions.processEnded");
    void this.kill(new BelayError({ layer: "extension", code: "TIMEOUT", message, hint }));
  }
}

/** From the process's name for it: `tool NAME`, `command /NAME`, `NAME hook` or `loading`. */
function nameWork(what: string): Text {
  const [, tool, command, hook] = /^tool (.*)|^command (.*)|(.*) hook$/s.exec(what) ?? [];
  if (tool) return say("extensions.itsTool", { name: tool });
  if (command) return say("extensions.itsCommand", { name: command });
  return hook ? say("extensions.itsHook", { name: hook }) : say("extensions.itsLoading");
}

export function exitFailure(what: Text): BelayError {
  return new BelayError({
    layer: "bridge",
    code: "AGENT_EXITED",
    message: say("extensions.process", { what }),
    hint: say("extensions.intact"),
  });
}
