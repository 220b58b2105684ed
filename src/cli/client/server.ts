import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { setTimeout } from "node:timers/promises";
import { WebSocket } from "ws";
import type { Home } from "../../host/base/home.ts";
import { findServer, type ServerRecord } from "../../host/server/claim.ts";
import { type Api, type Endpoint, endpoints } from "../../protocol/api.ts";
import type { Caller } from "../../protocol/caller.ts";
import { BelayError, type Failure, messageOf } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { type ClientFrame, type ServerFrame, SOCKET_PATH } from "../../protocol/socket.ts";
import type { Build } from "../command.ts";
import { printNotice } from "../terminal/output.ts";
import type { Client, Follower } from "./client.ts";
import { type AnyRequest, callEndpoint, type ServerAddress } from "./http.ts";

const HANDSHAKE_MS = 5000;
/** Long enough for a service to start again. */
const COMEBACK_MS = 15_000;
const COMEBACK_POLL_MS = 200;

const GONE: Failure = {
  layer: "host",
  code: "UNREACHABLE",
  message: "Belay's server has stopped.",
  hint: "The turn goes on when you start it again, with belay serve.",
};

/** Resolves once it listens. It has this terminal's variables, and outlives it. */
export async function startInBackground({ distFolder }: Build, home: Home): Promise<ServerRecord> {
  const args = [join(distFolder, "../bin/belay.js"), "serve", "--no-open"];
  const env = { ...process.env, BELAY_HOME: home.root };
  const server = spawn(process.execPath, args, { env, cwd: home.userHome, detached: true, windowsHide: true });
  server.stdin.end();
  const complaint = text(server.stderr).catch(() => "");

  await Promise.race([once(server.stdout, "data"), once(server, "close")]);
  const record = findServer(home);
  if (!record) throw new BelayError({ ...GONE, message: "The server did not start.", hint: (await complaint).trim() });

  server.stdout.destroy();
  server.stderr.destroy();
  server.unref();
  printNotice("Belay's server now runs in the background. To end it: belay serve --stop");
  return record;
}

/** With no answer, as from a server that is suspended, it gives nothing, unless the server `isNeeded`. */
export async function connect(
  home: Home,
  record: ServerRecord,
  caller: Caller,
  isNeeded = false,
): Promise<Client | undefined> {
  const client = new ServerClient(home, record, caller);
  try {
    await client.open();
    return client;
  } catch (error) {
    const message = `Belay's server does not answer (${messageOf(error)}).`;
    if (isNeeded) throw new BelayError({ ...GONE, message, hint: "End it with belay serve --stop, then try again." });
    printNotice(`${message} This runs without it.`);
    return undefined;
  }
}

/** It outlives a restart of the server, and then follows on from the last event that it heard. */
class ServerClient implements Client {
  readonly home: Home;
  readonly isServer = true;
  readonly api: Api;
  readonly #caller: Caller;
  readonly #window = crypto.randomUUID();
  #address: ServerAddress;
  #socket: WebSocket | undefined;
  #reopening: Promise<void> | undefined;
  #taken: ConversationId | undefined;
  #following: { id: ConversationId; seq: number; follower: Follower } | undefined;
  #isClosed = false;

  constructor(home: Home, record: ServerRecord, caller: Caller) {
    this.home = home;
    this.#caller = caller;
    this.#address = addressOf(record);

    const calls = Object.entries<Endpoint>(endpoints).map(([name, endpoint]) => [
      name,
      (request: AnyRequest) => this.#call(endpoint, request),
    ]);
    this.api = Object.fromEntries(calls) as Api;
  }

  async open(): Promise<void> {
    const { origin, token } = this.#address;
    const headers = { authorization: `Bearer ${token}` };
    const socket = new WebSocket(`${origin}${SOCKET_PATH}?window=${this.#window}`, {
      headers,
      handshakeTimeout: HANDSHAKE_MS,
    });
    socket.on("message", (data) => this.#hear(JSON.parse(data.toString())));
    await once(socket, "open");

    this.#socket = socket;
    socket.on("error", () => {});
    socket.on("close", () => {
      this.#socket = undefined;
      if (this.#following) this.#reopen().catch(() => this.#following?.follower.onLost(GONE));
    });
    this.#sendFollowing();
  }

  async take(conversationId: ConversationId): Promise<void> {
    try {
      await this.#setCaller(conversationId);
      this.#taken = conversationId;
    } catch (error) {
      // Whatever is sent all the same then speaks for no terminal.
      this.#taken = undefined;
      throw error;
    }
  }

  follow(id: ConversationId, seq: number, follower: Follower): () => void {
    this.#following = { id, seq, follower };
    if (this.#socket) this.#sendFollowing();
    else this.#reopen().catch(() => follower.onLost(GONE));

    return () => {
      this.#following = undefined;
      this.#sendFollowing();
    };
  }

  /** Once it resolves, the server has forgotten this terminal's variables, unless its turn goes on. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.#following = undefined;
    const socket = this.#socket;
    socket?.close();
    if (socket) await once(socket, "close", { signal: AbortSignal.timeout(HANDSHAKE_MS) }).catch(() => {});
  }

  async #setCaller(conversationId: ConversationId): Promise<void> {
    await this.api.setCaller({ params: { conversationId }, body: { ...this.#caller, window: this.#window } });
  }

  async #call(endpoint: Endpoint, request: AnyRequest): Promise<unknown> {
    if (!this.#socket) await this.#reopen();
    const window = this.#taken && this.#window;
    return callEndpoint(this.#address, endpoint, { ...request, window }).catch((error) => {
      const isCutOff = ["ECONNRESET", "ECONNREFUSED", "EPIPE"].includes(error.code);
      throw isCutOff ? new BelayError(GONE, { cause: error }) : error;
    });
  }

  #reopen(): Promise<void> {
    const reopen = async (): Promise<void> => {
      for (const deadline = performance.now() + COMEBACK_MS; !this.#socket; await setTimeout(COMEBACK_POLL_MS)) {
        if (this.#isClosed || performance.now() > deadline) throw new BelayError(GONE);
        const record = findServer(this.home);
        if (!record) continue;

        this.#address = addressOf(record);
        await this.open().catch(() => {});
      }
      // Refused if the new server has gone on with the turn already.
      if (this.#taken) await this.#setCaller(this.#taken).catch(() => {});
    };

    this.#reopening ??= reopen().finally(() => {
      this.#reopening = undefined;
    });
    return this.#reopening;
  }

  #sendFollowing(): void {
    const { id: conversationId, seq: afterSeq = 0 } = this.#following ?? {};
    const frame: ClientFrame = conversationId ? { kind: "follow", conversationId, afterSeq } : { kind: "unfollow" };
    this.#socket?.send(JSON.stringify(frame));
  }

  #hear(frame: ServerFrame): void {
    const following = this.#following;
    const isOfList = frame.kind === "conversation" || frame.kind === "removed" || frame.kind === "changed";
    if (!following || isOfList || frame.kind === "heartbeat") return;

    if (frame.kind !== "event") {
      if (frame.conversationId === following.id) following.follower.onLive(frame);
    } else if (frame.event.conversationId === following.id && frame.event.seq > following.seq) {
      following.seq = frame.event.seq;
      following.follower.onEvent(frame.event);
    }
  }
}

function addressOf({ url, directUrl = url, token }: ServerRecord): ServerAddress {
  return { origin: new URL(directUrl).origin, token };
}
