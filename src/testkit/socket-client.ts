import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { WebSocket } from "ws";
import type { ServerAddress } from "../cli/client/http.ts";
import type { Event, EventOf } from "../protocol/events.ts";
import type { ConversationId } from "../protocol/ids.ts";
import { type ClientFrame, type ServerFrame, SOCKET_PATH, WINDOW_CLOSED } from "../protocol/socket.ts";
import { waitFor } from "./wait.ts";

/** A window's socket, with all that it has heard. The waits also find what came before they were called. */
export class SocketClient {
  readonly socket: WebSocket;
  readonly frames: ServerFrame[] = [];
  readonly events: Event[] = [];
  closeCode: number | undefined;

  static async connect(address: ServerAddress, windowId: string = randomUUID()): Promise<SocketClient> {
    const query = new URLSearchParams({ token: address.token, window: windowId });
    const client = new SocketClient(`${address.origin}${SOCKET_PATH}?${query}`);
    await once(client.socket, "open");
    return client;
  }

  private constructor(url: string) {
    this.socket = new WebSocket(url);
    this.socket.on("error", () => {});
    this.socket.on("close", (code) => {
      this.closeCode = code;
    });
    this.socket.on("message", (data) => {
      const frame = JSON.parse(data.toString()) as ServerFrame;
      this.frames.push(frame);
      if (frame.kind === "event") this.events.push(frame.event);
    });
  }

  /** Resolves once the server has read the frame. */
  follow(conversationId: ConversationId, afterSeq = 0): Promise<void> {
    return this.#send({ kind: "follow", conversationId, afterSeq });
  }

  unfollow(): Promise<void> {
    return this.#send({ kind: "unfollow" });
  }

  waitForFrame(matches: (frame: ServerFrame) => boolean): Promise<ServerFrame> {
    return waitFor(`a frame for which ${matches}`, () => this.frames.find(matches));
  }

  waitForEvent<Type extends Event["type"]>(
    type: Type,
    matches: (event: EventOf<Type>) => boolean = () => true,
  ): Promise<EventOf<Type>> {
    return waitFor(
      () => `${type} among: ${this.events.map((event) => event.type).join(", ")}`,
      () => (this.events.filter((event) => event.type === type) as EventOf<Type>[]).find(matches),
    );
  }

  waitForClose(): Promise<number> {
    return waitFor("the socket to close", () => this.closeCode);
  }

  /** As when the person closes the window. */
  async close(): Promise<void> {
    this.socket.close(WINDOW_CLOSED);
    await this.waitForClose();
  }

  /** As when the connection is lost. */
  async drop(): Promise<void> {
    this.socket.terminate();
    await this.waitForClose();
  }

  async #send(frame: ClientFrame): Promise<void> {
    this.socket.send(JSON.stringify(frame));
    this.socket.ping();
    await once(this.socket, "pong");
  }
}
