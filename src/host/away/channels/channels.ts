import { randomInt } from "node:crypto";
import {
  type ChannelChange,
  ChannelConfig,
  type ChannelInfo,
  type ChannelTest,
  type ChannelTokens,
  type ChannelType,
  isChat,
  type NewChannel,
  type Pairing,
} from "../../../protocol/channels.ts";
import type { Event } from "../../../protocol/events.ts";
import { BelayError, causeOf, conflict, notFound, usageError } from "../../../protocol/failure.ts";
import type { InboxItem } from "../../../protocol/inbox.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { mapText, say, textIn, worded } from "../../../protocol/phrases/say.ts";
import { hideAllKeys } from "../../addons/known-keys.ts";
import { Credentials } from "../../base/config/credentials.ts";
import { atField, inField, invalidInput } from "../../base/config/invalid-input.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { Log } from "../../base/log/log.ts";
import type { Conversations } from "../../conversations/conversations.ts";
import { type Network, openNetwork } from "../../models/network.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import type { Store } from "../../store/store.ts";
import type { Inbox } from "../inbox.ts";
import { Channel } from "./channel.ts";
import { openNtfy, withTopic } from "./ntfy.ts";
import { passOverInbox } from "./outbox.ts";
import { openSlack } from "./slack.ts";
import { openTelegram } from "./telegram.ts";
import { asChannelError, ChannelError, type Transport, type TransportParts } from "./transport.ts";
import { clearProblems, problemsOf } from "./troubles.ts";
import { openWebhook } from "./webhook.ts";

const TRANSPORTS: Record<ChannelType, (parts: TransportParts) => Transport> = {
  ntfy: openNtfy,
  telegram: openTelegram,
  slack: openSlack,
  webhook: openWebhook,
};

const PAIRING_MS = 15 * 60_000;
/** Without those that look alike. Ten of them are 49 bits. */
const CODE_LETTERS = "23456789ABCDEFGHJKMNPQRSTUVWXYZ";
/** An editor may empty the settings for a moment as it saves them, and that must not undo a pairing. */
const FORGET_MS = 60_000;
const SWEEP_MS = 60_000;
const BLOCKED = "channels cannot start";
const NEWS = new Set<Event["type"]>(["run.ended", "approval.requested", "dialog.opened", "resume.canceled"]);

export interface ChannelsParts {
  home: Home;
  env: NodeJS.ProcessEnv;
  /** Those among the variables of the terminals that have handed a turn to this server. */
  terminalKeys: ReadonlySet<string>;
  version: string;
  settings: Settings;
  store: Store;
  inbox: Inbox;
  conversations: Conversations;
  log: Log;
  isServer: boolean;
}

/** Sets channels up and, in the server, keeps those of the settings running. */
export class Channels {
  readonly #parts: ChannelsParts;
  readonly #credentials: Credentials;
  readonly #network: Network;
  readonly #running = new Map<string, { channel: Channel; setUp: string }>();
  readonly #missingSince = new Map<string, number>();
  readonly #closed = new AbortController();
  readonly #stops: (() => void)[] = [];
  #tending: Promise<void> = Promise.resolve();
  /** By the wall clock, as conversations are stamped. 0 makes the next sweep take in all of them. */
  #sweptAt = 0;
  #isBlocked = false;

  constructor(parts: ChannelsParts) {
    const { home, env, version, store, inbox, isServer } = parts;
    this.#parts = parts;
    this.#credentials = new Credentials(home);
    this.#network = openNetwork(env, `Belay/${version}`);
    if (!isServer) return;

    this.#stops.push(
      store.feed.onEvent(({ type, conversationId }) => {
        const conversation = NEWS.has(type) && store.conversations.get(conversationId);
        if (conversation) this.#carry(inbox.itemsOf(conversation));
      }),
      store.feed.onAnnounce((subject) => {
        if (subject !== "inbox") return;
        this.#carry(store.problems.list());
        store.feed.announce("channels");
      }),
    );
  }

  list(): ChannelInfo[] {
    return Object.keys(this.#parts.settings.current().channels).map((name) => this.#describe(name));
  }

  async add({ name, token, appToken, replace, ...wanted }: NewChannel): Promise<ChannelInfo> {
    const { home, settings, store } = this.#parts;
    const config = { ...wanted, url: wanted.type === "ntfy" && wanted.url ? withTopic(wanted.url) : wanted.url };
    const issues = ChannelConfig.safeParse(config, { reportInput: true }).error?.issues;
    if (issues) throw invalidInput(issues);
    const { workspace } = config;
    if (workspace) config.workspace = await inField("workspace", () => resolveFolder(home, workspace));

    const tokens = { token: token || undefined, appToken: appToken || undefined };
    const lack = findLack(config, { token: token || config.tokenEnv, appToken: appToken || config.appTokenEnv });
    if (lack) throw usageError("INVALID_INPUT", lack);

    settings.update(({ channels }) => {
      const isTaken = Object.hasOwn(channels, name);
      if (isTaken && !replace)
        throw atField("name", conflict(say("away.channelExists", { name }), say("away.removeOrReplace")), "taken");
      if (!isTaken) this.#forget(name);
      this.#credentials.setChannel(name, tokens.token || tokens.appToken ? tokens : undefined);
      return [{ path: ["channels", name], value: config }];
    });
    this.#adopt(name, config.type);
    await this.tend();
    store.feed.announce("channels");
    return this.#describe(name);
  }

  change(name: string, { url, token, appToken, ...wanted }: ChannelChange): Promise<ChannelInfo> {
    const before = this.#configOf(name);
    const isElsewhere = url !== undefined && new URL(url).origin !== URL.parse(before.url ?? "")?.origin;
    const kept: ChannelTokens & Partial<ChannelConfig> = isElsewhere
      ? {}
      : { ...before, ...this.#credentials.channel(name) };

    return this.add({
      ...{ ...wanted, name, type: before.type, url: url ?? before.url, replace: true },
      ...(token ? { token } : { token: kept.token, tokenEnv: kept.tokenEnv }),
      ...(appToken ? { appToken } : { appToken: kept.appToken, appTokenEnv: kept.appTokenEnv }),
    });
  }

  async remove(name: string): Promise<void> {
    const { settings, store } = this.#parts;
    this.#configOf(name);
    settings.update(() => [{ path: ["channels", name], value: undefined }]);
    this.#credentials.setChannel(name, undefined);

    await this.tend();
    this.#forget(name);
    store.feed.announce("channels");
  }

  /** Whoever sends the code to the bot first is paired, in the place of anyone before. */
  pair(name: string): Pairing {
    const { type } = this.#configOf(name);
    if (!isChat(type)) throw conflict(say("away.notPairable"));

    const code = Array.from({ length: 10 }, () => CODE_LETTERS[randomInt(CODE_LETTERS.length)]).join("");
    const pairing = { code, expiresAt: Date.now() + PAIRING_MS };
    this.#adopt(name, type);
    this.#parts.store.channels.change(name, { pairing });
    this.#parts.store.feed.announce("channels");
    return pairing;
  }

  /** One try, past the queue. If it works, what waits is tried at once. */
  async test(name: string): Promise<ChannelTest> {
    const { store } = this.#parts;
    const config = this.#configOf(name);
    if (isChat(config.type) && !store.channels.get(name)?.person) {
      throw conflict(say("away.notPaired"), say("away.pairIt", { name }));
    }

    const { signal } = this.#closed;
    const transport = this.#open(name, config);
    const notice = { title: "A test from Belay", text: `The channel ${name} works.` };
    try {
      await transport.send({ id: crypto.randomUUID(), kind: "reply", notice, buttons: [] }, signal);
      if (store.channels.get(name)?.outage) store.channels.change(name, { outage: undefined });
      store.problems.remove(`channel ${name} sending`);
      return { answers: await transport.takesAnswers(signal) };
    } catch (error) {
      const message = say("away.notSent", {
        name,
        message: mapText(asChannelError(error).text, (words) => this.#hideKeys(words, config)),
      });
      throw new BelayError({ layer: "usage", code: "CHANNEL_FAILED", message });
    }
  }

  /** Brings what runs into line with the settings, and starts what is due. */
  tend(): Promise<void> {
    const { isServer, log } = this.#parts;
    this.#tending = this.#tending
      .then(() => (isServer && !this.#closed.signal.aborted ? this.#tend() : undefined))
      .catch((error) => log.warn({ err: error }, "could not see to the channels"));
    return this.#tending;
  }

  async close(): Promise<void> {
    this.#closed.abort();
    for (const stop of this.#stops) stop();
    await this.#tending;
    await Promise.all([...this.#running.values()].map(({ channel }) => channel.close()));
    await this.#network.close();
  }

  async #tend(): Promise<void> {
    const { store } = this.#parts;
    try {
      await this.#followSettings();
      this.#isBlocked = false;
      store.problems.remove(BLOCKED);
    } catch (error) {
      // While a file has a mistake, the channels go on as they were.
      if (!(error instanceof BelayError) || error.failure.layer !== "config") throw error;
      if (this.#running.size === 0 && !this.#isBlocked) {
        store.problems.set(BLOCKED, say("away.channels"), say("away.channelsBlocked", { message: causeOf(error) }));
        this.#isBlocked = true;
      }
    }

    // Events bring nearly all at once. This finds what came before a start, or what could not be stored.
    const now = Date.now();
    if (Math.abs(now - this.#sweptAt) > SWEEP_MS) {
      // Another process stamps an event a moment before it commits it.
      this.#carry(this.#parts.inbox.list(Math.min(now, this.#sweptAt) - SWEEP_MS));
      this.#sweptAt = now;
    }
    for (const { channel } of this.#running.values()) channel.tend();
  }

  async #followSettings(): Promise<void> {
    const { settings, store } = this.#parts;
    const wanted = new Map(Object.entries(settings.current().channels));

    for (const name of new Set([...wanted.keys(), ...this.#running.keys(), ...store.channels.names()])) {
      const config = wanted.get(name);
      const setUp = config ? JSON.stringify([config, this.#tokensOf(name, config)]) : "";
      const running = this.#running.get(name);

      if (running && (running.setUp !== setUp || !store.channels.get(name))) {
        this.#running.delete(name);
        await running.channel.close();
        // What was wrong may have been put right.
        store.channels.change(name, { outage: undefined });
        clearProblems(store, name);
        store.feed.announce("channels");
      }

      if (config) {
        this.#missingSince.delete(name);
        if (!this.#running.has(name)) this.#start(name, config, setUp);
      } else {
        const since = this.#missingSince.get(name) ?? performance.now();
        this.#missingSince.set(name, since);
        if (performance.now() - since > FORGET_MS) this.#forget(name);
      }
    }
  }

  #start(name: string, config: ChannelConfig, setUp: string): void {
    this.#adopt(name, config.type);
    const transport = this.#open(name, config);
    const channel = new Channel({
      ...this.#parts,
      name,
      config,
      transport,
      hideKeys: (text) => this.#hideKeys(text, config),
    });
    this.#running.set(name, { channel, setUp });
    this.#sweptAt = 0;
    this.#parts.store.feed.announce("channels");
  }

  /** Gives a channel that is new its state. */
  #adopt(name: string, type: ChannelType): void {
    const { store, inbox } = this.#parts;
    store.transaction(() => {
      const known = store.channels.get(name)?.type;
      if (known === type) return;
      if (known) this.#forget(name);
      store.channels.add(name, type);
      passOverInbox(store, inbox, name);
    });
  }

  #forget(name: string): void {
    const { store } = this.#parts;
    store.channels.remove(name, "skipped");
    clearProblems(store, name);
    this.#missingSince.delete(name);
  }

  #carry(items: InboxItem[]): void {
    for (const { channel } of this.#running.values()) channel.carry(items);
  }

  /** One that lacks a token fails at each try, so that its messages wait and the inbox says why. */
  #open(name: string, config: ChannelConfig): Transport {
    const tokens = this.#tokensOf(name, config);
    const person = () => this.#parts.store.channels.get(name)?.person;
    const transport = TRANSPORTS[config.type]({ config, tokens, network: this.#network, person });

    const lack = findLack(config, tokens);
    if (!lack) return transport;
    const fail = (): Promise<never> => Promise.reject(new ChannelError("setup", lack));
    return { ...transport, send: fail, listen: transport.listen && fail };
  }

  #tokensOf(name: string, { tokenEnv, appTokenEnv }: ChannelConfig): ChannelTokens {
    const { env } = this.#parts;
    const stored = this.#credentials.channel(name);
    return {
      token: tokenEnv ? env[tokenEnv]?.trim() : stored.token,
      appToken: appTokenEnv ? env[appTokenEnv]?.trim() : stored.appToken,
    };
  }

  #describe(name: string): ChannelInfo {
    const { store } = this.#parts;
    const config = this.#configOf(name);
    const { type, url, workspace, mode, assistant, kinds, delaySeconds } = config;
    const { person, pairing, outage } = store.channels.get(name) ?? {};
    const { waiting, lastSentAt } = store.deliveries.tally(name);

    const [reported] = problemsOf(store, name).map((item) => textIn(item, "summary"));
    const problem =
      findLack(config, this.#tokensOf(name, config)) ??
      reported ??
      (waiting > 0 && outage ? textIn(outage, "cause") : undefined);
    return worded({
      ...{ name, type, url: url && type !== "ntfy" ? new URL(url).origin : url },
      ...{ workspace, mode, assistant, kinds, delaySeconds },
      state: problem ? "failing" : isChat(type) && !person ? "unpaired" : "ready",
      ...{ pairedWith: person?.name, isPairing: Date.now() < (pairing?.expiresAt ?? 0), problem, waiting, lastSentAt },
    });
  }

  #configOf(name: string): ChannelConfig {
    const config = new Map(Object.entries(this.#parts.settings.current().channels)).get(name);
    if (!config) throw notFound(say("away.noChannel", { name }), say("away.listChannels"));
    return config;
  }

  #hideKeys(text: string, { tokenEnv = "", appTokenEnv = "" }: ChannelConfig): string {
    const { home, env, terminalKeys } = this.#parts;
    // The name of a variable that is not set would be taken for a key in the wrong place.
    return hideAllKeys(text, home, { [tokenEnv]: "", [appTokenEnv]: "", ...env }, terminalKeys);
  }
}

function findLack(
  { type, tokenEnv, appTokenEnv }: ChannelConfig,
  { token, appToken }: ChannelTokens,
): Text | undefined {
  const unset = (!token && tokenEnv) || (!appToken && appTokenEnv);
  if (unset) return say("away.variableUnset", { name: unset });
  if (isChat(type) && !token) return say("away.needsBotToken");
  if (type === "slack" && !appToken) return say("away.needsAppToken");
  return undefined;
}
