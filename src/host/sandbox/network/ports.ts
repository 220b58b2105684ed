import { type AddressInfo, createServer, type Server, type Socket } from "node:net";
import type { JobPort } from "../../../protocol/jobs.ts";
import { listen } from "../../base/listen.ts";
import { join } from "./dial.ts";
import type { Namespace } from "./namespace.ts";
import { isStranger, listeners, type SocketEntry, socketsUnder } from "./sockets.ts";

/** For one job. */
const MAX_PORTS = 8;

/**
 * Lets the person reach the ports that one job listens on. Each gets a port of this machine that the system picks, and so
 * an origin of its own: unasked, a job never takes a port that the person's programs trust, such as a database's.
 */
export class PortForwarder {
  readonly #namespace: Namespace;
  readonly #pid: number;
  readonly #forwards = new Map<number, Server>();
  readonly #clients = new Set<Socket>();
  /** By inode, whether a listening socket is the job's. */
  #isOwn = new Map<string, boolean>();
  #own: SocketEntry[] = [];
  #closed = false;

  /** `pid` is the job's outermost process. */
  constructor(namespace: Namespace, pid: number) {
    this.#namespace = namespace;
    this.#pid = pid;
  }

  /** The ports of this machine that lead to the job. */
  get taken(): number[] {
    return [...this.#forwards.values()].flatMap((server) => (server.address() as AddressInfo | null)?.port ?? []);
  }

  /**
   * Looks for new ports, and gives those that the job listens on now. A server that restarts keeps its address. With
   * `sameNumber`, a port keeps its number if that is free.
   */
  async refresh(sameNumber: boolean): Promise<JobPort[]> {
    const all = await listeners(this.#pid);
    if (all.some(({ inode }) => !this.#isOwn.has(inode))) {
      const sockets = new Set(await socketsUnder(this.#pid));
      this.#isOwn = new Map(all.map(({ inode }) => [inode, sockets.has(inode)]));
    }
    this.#own = all.filter(({ inode }) => this.#isOwn.get(inode));
    const ports = [...new Set(this.#own.map(({ port }) => port))].sort((one, other) => one - other).slice(0, MAX_PORTS);

    const gone = [...this.#forwards].filter(([port]) => !ports.includes(port));
    for (const [port, server] of gone.slice(0, -MAX_PORTS)) {
      server.close();
      this.#forwards.delete(port);
    }
    return Promise.all(ports.map((port) => this.#forward(port, sameNumber)));
  }

  close(): void {
    this.#closed = true;
    for (const server of this.#forwards.values()) server.close();
    for (const client of this.#clients) client.destroy();
  }

  async #forward(port: number, sameNumber: boolean): Promise<JobPort> {
    if (this.#closed) throw new Error("The job has ended.");
    const server =
      this.#forwards.get(port) ?? createServer({ allowHalfOpen: true }, (client) => this.#accept(client, port));
    this.#forwards.set(port, server.unref());

    if (!server.listening) {
      await listen(server, "127.0.0.1", { remembered: sameNumber ? port : undefined });
      server.on("error", () => {});
      if (this.#closed) server.close();
    }
    return { port, url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/` };
  }

  async #accept(client: Socket, port: number): Promise<void> {
    this.#clients.add(client);
    client.on("error", () => {}).once("close", () => this.#clients.delete(client));
    try {
      if (await isStranger(client)) return void client.destroy();

      const { host = "127.0.0.1" } = this.#own.find((listener) => listener.port === port) ?? {};
      join(client, await this.#namespace.connect({ host, port }));
    } catch {
      client.destroy();
    }
  }
}
