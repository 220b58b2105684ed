import type { Contact } from "../../protocol/hosts.ts";
import type { Decision } from "../../protocol/permission.ts";
import { quoteWords } from "../../protocol/shell-words.ts";
import { placeOf } from "../sandbox/boundary/hosts.ts";
import type { HostGate, HostRequest } from "../sandbox/network/route.ts";
import type { Hosts } from "./tool.ts";

/** A result names so many refused hosts, and counts the rest. */
const MAX_NAMED = 5;
const RECHECK_MS = 250;

export interface GateOptions extends Partial<Pick<HostGate, "services" | "mentioned" | "idle">> {
  hosts: Pick<Hosts, "record">;
  decide(request: HostRequest): Promise<Decision>;
}

/** Puts the hosts that a call or a process wants to the broker, and keeps what the model must be told about them. */
export class Gate implements HostGate {
  readonly services: string[];
  readonly mentioned: string[];
  readonly idle: boolean | undefined;
  readonly #options: GateOptions;
  readonly #open = new Set<Promise<Decision>>();
  /** The hosts for which the person has said "once". */
  readonly #allowed = new Set<string>();
  #notes = new Set<string>();
  #waitingSince: number | undefined;
  #waitedMs = 0;

  constructor(options: GateOptions) {
    this.#options = options;
    this.services = options.services ?? [];
    this.mentioned = options.mentioned ?? [];
    this.idle = options.idle;
  }

  /** Whether a connection waits for its answer. */
  get isWaiting(): boolean {
    return this.#open.size > 0;
  }

  async judge(request: HostRequest): Promise<string | undefined> {
    if (this.#allowed.has(request.host)) return undefined;

    const decision = await this.#wait(this.#options.decide(request));
    if (decision.by === "person" && decision.detail === "once" && decision.allowed) this.#allowed.add(request.host);
    if (decision.allowed) return undefined;

    const refusal = describeRefusal(request, decision);
    // A question that went with its call was never answered, which is no news.
    if (decision.by !== "stop" && this.#notes.size < 1000) this.#notes.add(refusal);
    return refusal;
  }

  record(contacts: Contact[]): void {
    this.#options.hosts.record(contacts);
  }

  unavailable(reason: string): void {
    this.#notes.add(
      `This command had no network and a localhost of its own, as Belay cannot set one up here: ${reason}`,
    );
  }

  /** Resolves when the connections that wait now have their answers. */
  async answered(): Promise<void> {
    await Promise.all(this.#open);
  }

  /** What has been refused since the last time. */
  takeNotes(): string[] {
    const notes = [...this.#notes];
    this.#notes = new Set();
    const more = notes.length - MAX_NAMED;
    return more > 0 ? [...notes.slice(0, MAX_NAMED), `${more} more hosts were refused.`] : notes;
  }

  /** A timer that stands still while a connection waits for its answer. */
  startTimer(limitMs: number, onTimeout: () => void): Disposable {
    const end = this.#clockMs() + limitMs;
    const check = (): void => {
      const leftMs = end - this.#clockMs();
      if (leftMs <= 0) onTimeout();
      else timer = setTimeout(check, this.isWaiting ? Math.max(leftMs, RECHECK_MS) : leftMs);
    };
    let timer = setTimeout(check, limitMs);
    return { [Symbol.dispose]: () => clearTimeout(timer) };
  }

  #clockMs(): number {
    return (this.#waitingSince ?? performance.now()) - this.#waitedMs;
  }

  async #wait(decision: Promise<Decision>): Promise<Decision> {
    const since = this.#waitingSince ?? performance.now();
    // The broker may give several connections the same promise.
    const mine = decision.then((value) => value);
    this.#waitingSince = since;
    this.#open.add(mine);
    try {
      return await mine;
    } finally {
      this.#open.delete(mine);
      if (this.#open.size === 0) {
        this.#waitedMs += performance.now() - since;
        this.#waitingSince = undefined;
      }
    }
  }
}

/** It names the host, and what would allow it. */
export function describeRefusal({ host, via }: HostRequest, { by, detail }: Decision): string {
  const subject = via ? `${via}, which leads to ${host},` : host;
  if (by === "person") {
    return `The person refused the connection to ${subject}${detail ? ` and said: ${detail}` : ""}. Do not try another way.`;
  }
  if (by === "rule") return `The connection to ${subject} is denied by the person's rule (${detail}).`;
  if (by === "boundary") return `The connection to ${subject} was refused: ${detail}`;

  const local = placeOf(host) === "public" ? "" : " A local address must be named, even with the network on.";
  return (
    `The connection to ${subject} was not allowed, and nobody could be asked.${local} ` +
    `The person can allow it with --allow-host ${quoteWords([host])}, or with a host rule in the settings.`
  );
}
