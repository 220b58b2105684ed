import { randomBytes } from "node:crypto";
import type { AddressInfo, Server, Socket } from "node:net";
import { parseHostPattern } from "../../../protocol/hosts.ts";
import type { JobPort } from "../../../protocol/jobs.ts";
import { exactPattern, matchesHost, namesLocalhost } from "../boundary/hosts.ts";
import type { Namespace } from "./namespace.ts";
import { PortForwarder } from "./ports.ts";
import { HostProxy } from "./proxy.ts";
import { type Destination, destinationOf, type HostGate, type Uplink } from "./route.ts";
import { findPeer, listeners, socketsUnder } from "./sockets.ts";

/** Each costs the host descriptors, which no command may use up. */
const MAX_CONNECTIONS = 512;

interface Member {
  gate: HostGate;
  proxy: HostProxy;
  /** Its outermost process, once that runs. */
  pid?: number;
  /** Where on this machine each port that it may want leads. */
  services: Map<number, Destination>;
  forwarder?: PortForwarder;
}

/** One process's part in a network. */
export interface Membership {
  /** Its proxy's address. */
  proxy: URL;
  /** Takes the process once it has started. Gives what forwards its ports, until it leaves. */
  follow(pid: number): PortForwarder;
  /**
   * For a process that serves many calls: it may now want these services, and these jobs of another network, in place
   * of the earlier ones. Each connection is judged all the same.
   */
  want(services: string[], jobs: JobPort[]): Promise<void>;
  flushContacts(): void;
  leave(): void;
}

/**
 * One conversation's network: a `localhost` that its commands and jobs share, and the ways out of it. The proxy listens
 * on all of 127.0.0.0/8 and each process is told an address of its own, so a connection shows whose it is likely
 * to be. Among several processes the kernel is asked, since each can see the addresses of the others.
 */
export class Localhost {
  readonly namespace: Namespace;
  readonly #server: Server;
  readonly #uplink: Uplink;
  readonly #members = new Map<string, Member>();
  /** Ports that lead to this machine. Nothing stands for one that the conversation itself has taken. */
  readonly #bridges = new Map<number, Promise<Server | undefined>>();

  constructor(namespace: Namespace, server: Server, uplink: Uplink) {
    this.namespace = namespace;
    this.#uplink = uplink;
    this.#server = accepting(server, async (client) => {
      const member = await this.#ownerOf(client, this.#members.get(client.localAddress ?? ""));
      if (member && !client.destroyed) member.proxy.serve(client);
      else client.destroy();
    });
  }

  async join(gate: HostGate): Promise<Membership> {
    const mirrors = this.#uplink.mirrors?.map(exactPattern) ?? [];
    const services = await findServices(gate.idle ? [] : [...gate.mentioned, ...mirrors, ...gate.services]);
    for (const port of [...this.#members.values()].flatMap(({ forwarder }) => forwarder?.taken ?? []))
      services.delete(port);

    const member: Member = { gate, proxy: new HostProxy(gate, this.#uplink), services };
    const address = this.#freeAddress();
    this.#members.set(address, member);
    if (!gate.idle) await this.#updateBridges();

    return {
      proxy: new URL(`http://${address}:${(this.#server.address() as AddressInfo).port}`),
      follow: (pid) => {
        member.pid = pid;
        member.forwarder ??= new PortForwarder(this.namespace, pid);
        return member.forwarder;
      },
      want: async (wanted, jobs) => {
        const found = await findServices([...wanted, ...mirrors]);
        for (const { port, url } of jobs) found.set(port, destinationOf(new URL(url)));
        member.services = found;
        if (this.#members.has(address)) await this.#updateBridges();
      },
      flushContacts: () => member.proxy.flush(),
      leave: () => {
        this.#members.delete(address);
        member.forwarder?.close();
        member.proxy.close();
      },
    };
  }

  close(): void {
    this.#server.close();
    for (const bridge of this.#bridges.values()) void bridge.then((server) => server?.close());
    this.namespace.close();
  }

  /** The member whose processes hold the other end. Nothing if that has been closed already. */
  async #ownerOf(client: Socket, likely: Member | undefined): Promise<Member | undefined> {
    const members = [...this.#members.values()];
    if (members.length < 2 || !likely) return likely;

    client.allowHalfOpen = true;
    client.on("error", () => {});
    let inode: string | undefined;
    for (const member of new Set([likely, ...members])) {
      if (member.pid === undefined) continue;
      inode ??= (await findPeer(member.pid, client))?.inode;
      if (inode && (await socketsUnder(member.pid)).includes(inode)) return member;
    }
    return undefined;
  }

  #freeAddress(): string {
    const address = `127.${Array.from(randomBytes(3), (byte) => 1 + (byte % 254)).join(".")}`;
    return this.#members.has(address) ? this.#freeAddress() : address;
  }

  /** A bridge outlasts the process that wanted it until another starts, as that one is likely to want it too. */
  async #updateBridges(): Promise<void> {
    const wanted = new Set([...this.#members.values()].flatMap(({ services }) => [...services.keys()]));
    const closing = [...this.#bridges].filter(([port]) => !wanted.has(port));
    for (const [port] of closing) this.#bridges.delete(port);

    for (const port of wanted) this.#bridges.set(port, this.#bridges.get(port) ?? this.#bridge(port));
    await Promise.all([...closing.map(async ([, bridge]) => (await bridge)?.close()), ...this.#bridges.values()]);
  }

  async #bridge(port: number): Promise<Server | undefined> {
    try {
      return accepting(await this.namespace.listen(port), (client) => void this.#relay(client, port));
    } catch {
      this.#bridges.delete(port);
      return undefined;
    }
  }

  async #relay(client: Socket, port: number): Promise<void> {
    const members = [...this.#members.values()];
    const likely = members.findLast(({ services }) => services.has(port));
    // Where all may use the service, it does not matter whose connection it is.
    const isForAll = members.every(({ gate }) => gate.services.some((one) => matchesHost(one, `localhost:${port}`)));
    const member = isForAll ? likely : await this.#ownerOf(client, likely);

    const to = member?.services.get(port) ?? { name: "localhost", port, secure: false };
    if (member) await member.proxy.relay(client, to);
    else client.destroy();
  }
}

export function accepting(server: Server, onConnection: (client: Socket) => void): Server {
  server.maxConnections = MAX_CONNECTIONS;
  // A connection that could not be accepted is the client's to retry.
  return server
    .on("connection", onConnection)
    .on("error", () => {})
    .unref();
}

/** Only ports that something listens on, so that the others stay free for the conversation's own servers. */
async function findServices(hosts: string[]): Promise<Map<number, Destination>> {
  const local = hosts.filter(namesLocalhost);
  const ports = local.length > 0 ? (await listeners("self")).map(({ port }) => port) : [];

  return new Map(
    ports.flatMap((port) => {
      const named = local.find((pattern) => matchesHost(pattern, `localhost:${port}`));
      return named ? [[port, { name: parseHostPattern(named)?.name ?? "localhost", port, secure: false }]] : [];
    }),
  );
}
