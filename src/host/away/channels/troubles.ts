import type { InboxItem } from "../../../protocol/inbox.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { english, mapText, say, sentences } from "../../../protocol/phrases/say.ts";
import type { Log } from "../../base/log/log.ts";
import type { Store } from "../../store/store.ts";
import type { ChannelError } from "./transport.ts";

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 5 * 60_000;
const LONGEST_ASKED_MS = 24 * 60 * 60_000;
/** The waits before it come to about two minutes. */
const LASTING_FAILURES = 8;

const LEADS = {
  sending: say("away.cannotSend"),
  listening: say("away.cannotReceive"),
  refused: say("away.refused"),
};
type Phase = keyof typeof LEADS;

export function nameInInbox(channel: string): Text {
  return say("away.channel", { channel });
}

export function problemsOf(store: Store, channel: string): InboxItem[] {
  return store.problems.list().filter(({ name }) => name === english(nameInInbox(channel)));
}

export function waitAfter({ waitMs }: ChannelError, failures: number): number {
  return Math.min(waitMs ?? Math.min(FIRST_WAIT_MS * 2 ** (failures - 1), LONGEST_WAIT_MS), LONGEST_ASKED_MS);
}

export function clearProblems(store: Store, channel: string): void {
  for (const phase of [...Object.keys(LEADS), "restored"]) store.problems.remove(`channel ${channel} ${phase}`);
}

interface TroubleParts {
  name: string;
  store: Store;
  log: Log;
  hideKeys(text: string): string;
}

/** Puts a channel's failures in the inbox, each once, and takes them out when it works again. */
export class Troubles {
  readonly #parts: TroubleParts;
  /** One that the person has dismissed must not come back with each try. */
  readonly #reported = new Set<Phase>();

  constructor(parts: TroubleParts) {
    this.#parts = parts;
  }

  reportIfLasting(phase: Phase, error: ChannelError, failures: number): void {
    this.#parts.log.warn({ phase, kind: error.trouble, attempt: failures }, "a channel failed");
    const isLasting =
      error.trouble !== "outage" || failures >= LASTING_FAILURES || (error.waitMs ?? 0) > LONGEST_WAIT_MS;
    if (!isLasting || this.#reported.has(phase)) return;

    this.#reported.add(phase);
    this.report(phase, error);
  }

  report(phase: Phase, { text }: ChannelError): void {
    const { name, store, hideKeys } = this.#parts;
    const summary = sentences(LEADS[phase], mapText(text, hideKeys));
    // Two channels that refuse everything would otherwise tell of each other for ever.
    const isKnown = problemsOf(store, name).some((one) => one.summary === english(summary));
    if (!isKnown) store.problems.set(`channel ${name} ${phase}`, nameInInbox(name), summary);
  }

  clear(phase: Phase): void {
    this.#reported.delete(phase);
    this.#parts.store.problems.remove(`channel ${this.#parts.name} ${phase}`);
  }
}
