import { addAbortListener } from "node:events";
import { readdirSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { findChromium } from "../../../../bin/launcher/chromium.js";
import type { Decision } from "../../../protocol/permission.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import { Peer } from "../../../protocol/pipe/peer.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { realPath } from "../../base/paths.ts";
import { findExposure, findMasks, type Mask } from "../../sandbox/access.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { placeOf } from "../../sandbox/boundary/hosts.ts";
import { attempt } from "../../sandbox/inspect.ts";
import type { HostRequest } from "../../sandbox/network/route.ts";
import { keepTail } from "../../sandbox/processes.ts";
import type { RunningCommand, Sandbox } from "../../sandbox/sandbox.ts";
import { starting } from "../bash/bash.ts";
import { Gate } from "../gate.ts";
import { type Execution, type HostNeed, type ToolContext, ToolError } from "../tool.ts";
import type { BrowserMethods, HostMethods } from "./exchange.ts";

/** Longer than any of the driver's own limits. Only a page that spins takes so long. */
const REPLY_TIMEOUT_MS = 45_000;
/** A public page may load from dozens of hosts. In one call, the person is asked about so many. */
const MAX_QUESTIONS = 3;

const GET_CHROMIUM =
  "The browser needs Chromium or Chrome, and none was found. The person can install one (Debian: sudo apt-get install " +
  "chromium; Ubuntu and macOS: Google Chrome's own package), or set BELAY_CHROMIUM to the path of one.";

export interface SessionParts {
  env: NodeJS.ProcessEnv;
  sandbox: Sandbox;
  distFolder: string;
}

/** The call that the browser works for. */
interface Call extends Pick<ToolContext, "allows">, Pick<Execution, "ask"> {
  questions: number;
}

/**
 * Chromium calls its makers' services whatever its flags say, as when a page has a form. So a connection to a public host
 * is not even judged until a page has asked for something from there.
 */
class PageGate extends Gate {
  /** Of the person's own machine. */
  readonly refusedPorts = new Set<string>();
  readonly #names = new Map<string, PromiseWithResolvers<void>>();

  override async judge(request: HostRequest): Promise<string | undefined> {
    if (!request.via && placeOf(request.host) === "public") await this.#of(request.host.replace(/:\d+$/, "")).promise;

    const refusal = await super.judge(request);
    if (refusal && placeOf(request.host) === "loopback") this.refusedPorts.add(request.host.replace(/^.*:/, ""));
    return refusal;
  }

  noteWanted(name: string): null {
    this.#of(name).resolve();
    return null;
  }

  #of(typed: string): PromiseWithResolvers<void> {
    const name = typed.replace(/\.$/, "");
    const wanted = this.#names.get(name) ?? Promise.withResolvers();
    this.#names.set(name, wanted);
    return wanted;
  }
}

/** One Chromium in a conversation's sandbox, with the folders read-only. It ends with the run, and its profile with it. */
export class Session {
  readonly gate: PageGate;
  /** Of the page that was last looked at. */
  url: URL | undefined;
  readonly #answers = new Map<string, Decision>();
  #call = Promise.withResolvers<Call | undefined>();
  #running!: RunningCommand;
  #peer!: Peer<HostMethods, BrowserMethods>;
  #masks: Mask[] = [];
  #isOver = false;

  private constructor({ hosts }: ToolContext) {
    this.gate = new PageGate({ hosts, decide: (request) => this.#decide(request), services: hosts.services() });
  }

  static async start(parts: SessionParts, context: ToolContext, signal: AbortSignal): Promise<Session> {
    const session = new Session(context);
    await session.#launch(parts, context.boundary);
    const onEnd = addAbortListener(signal, () => session.#end("The browser was closed."));
    void session.#running.ended.then(() => onEnd[Symbol.dispose]());
    return session;
  }

  get isOver(): boolean {
    return this.#isOver;
  }

  /** Until the result is disposed of, the hosts that pages want are put to this call. `approved` came with the call. */
  during({ allows }: ToolContext, { ask }: Execution, approved?: string): Disposable {
    if (approved) this.#answers.set(approved, { allowed: true, by: "person" });
    this.#call.resolve({ allows, ask, questions: 0 });
    return {
      [Symbol.dispose]: () => {
        this.#running.flushContacts?.();
        if (!this.#isOver) this.#call = Promise.withResolvers();
      },
    };
  }

  /**
   * Puts this service of the person's machine on its `localhost`. Each connection is still judged. If one is refused,
   * disposing of the result frees the port for the conversation's own server.
   */
  async want({ host, port }: URL): Promise<AsyncDisposable> {
    const { services, refusedPorts } = this.gate;
    refusedPorts.delete(port);
    await this.#running.want?.([...services, host], []);
    return {
      [Symbol.asyncDispose]: async () => {
        if (refusedPorts.has(port)) await this.#running.want?.(services, []);
      },
    };
  }

  async request<Name extends keyof BrowserMethods>(
    name: Name,
    params: BrowserMethods[Name]["params"],
  ): Promise<unknown> {
    using _timer = this.gate.startTimer(REPLY_TIMEOUT_MS, () =>
      this.#end("The page does not respond, as when a script loops for ever. The browser was closed."),
    );
    return await this.#peer.request(name, params);
  }

  /** A sandbox is fixed at its start, and a link can lead to any file in it. So it ends once a denied file shows there. */
  async checkMasks(boundary: Boundary): Promise<void> {
    const exposure = await findExposure(boundary, this.#masks);
    if (!exposure) return;
    const message = `The browser was closed, as ${exposure}. Open the page again.`;
    this.#end(message);
    throw new ToolError(message);
  }

  /** Resolves when its processes are gone, if it has been ended. */
  async settled(): Promise<void> {
    if (this.#isOver) await this.#running.ended;
  }

  async #launch({ env, sandbox, distFolder }: SessionParts, boundary: Boundary): Promise<void> {
    const found = findChromium(env);
    if (!found) throw new ToolError(GET_CHROMIUM);

    const chromium = realPath(found);
    const driver = realPath(join(distFolder, "host", "browser.js"));
    const playwright = dirname(createRequire(driver).resolve("playwright-core/package.json"));
    const program = quoteWords([realPath(process.execPath), driver, playwright, chromium]);
    const lent = [...boundary.lent, driver, playwright, installationOf(chromium)];
    this.#masks = await findMasks(boundary);

    this.#running = await starting(() =>
      sandbox.startCommand({
        // Such a program's home starts empty and goes with it. The temporary folder is shared with commands.
        script: `exec <&5 2>&6 5<&- 6>&-; TMPDIR=$HOME exec ${program}`,
        boundary: { ...boundary, lent, writable: [], variables: [] },
        network: this.gate,
        granted: [],
        channels: true,
      }),
    );

    const { channels, output, ended, stop } = this.#running;
    if (!channels) {
      stop();
      throw new ToolError("The sandbox gave the browser no channels.");
    }
    const errors = keepTail(channels.errors, 1000);
    const handlers = { wanted: (name: unknown) => this.gate.noteWanted(String(name)) };
    this.#peer = new Peer<HostMethods, BrowserMethods>({
      input: output,
      output: channels.input,
      handlers,
      onBadRecord() {},
    });
    void ended.then((code) => this.#end(`The browser ended with code ${code}. ${errors().trim()}`));
  }

  #end(why: string): void {
    this.#isOver = true;
    this.#peer.close(new Error(why));
    this.#call.resolve(undefined);
    this.#running.stop();
  }

  /** What a page wants between two calls waits for the next. The person's answer holds until the browser ends. */
  async #decide(request: HostRequest): Promise<Decision> {
    const call = await this.#call.promise;
    if (!call) return { allowed: false, by: "stop" };

    const answer = this.#answers.get(request.host);
    if (answer?.allowed === false) return answer;

    const need: HostNeed = { kind: "host", ...request, ...(answer && { approved: true }) };
    if (!(await call.allows(need)) && !this.#answers.has(request.host) && call.questions++ >= MAX_QUESTIONS) {
      return worded({ allowed: false, by: "boundary", detail: say("approvals.manyHosts") });
    }

    const decision = await call.ask(need);
    if (decision.by === "person") this.#answers.set(request.host, decision);
    return decision;
  }
}

/** The folder of Chromium's own files. A program that has none beside it may lie anywhere, as in the home folder. */
function installationOf(program: string): string {
  const neighbours = attempt(() => readdirSync(dirname(program))) ?? [];
  return neighbours.includes("icudtl.dat") ? dirname(program) : program;
}
