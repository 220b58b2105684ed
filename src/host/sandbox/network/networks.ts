import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { messageOf } from "../../../protocol/failure.ts";
import { parseHostPattern } from "../../../protocol/hosts.ts";
import type { Log } from "../../base/log/log.ts";
import { inView, keyInView } from "../../base/view.ts";
import { probe } from "../processes.ts";
import { findNsenter } from "../programs.ts";
import type { Command, RunningCommand, Sandbox } from "../sandbox.ts";
import type { Lease, Link } from "./link.ts";
import { accepting, Localhost, type Membership } from "./localhost.ts";
import { findMirrors } from "./mirrors.ts";
import { Namespace } from "./namespace.ts";
import { HostProxy } from "./proxy.ts";
import type { HostGate, Resolver, Uplink } from "./route.ts";
import { holdsProxyLogin } from "./upstream.ts";

/** How long a conversation's network is kept with no process in it. */
const IDLE_MS = 120_000;

export interface NetworkParts {
  /** Starts a command with whatever link it is given. */
  sandbox: Sandbox;
  env: NodeJS.ProcessEnv;
  log: Log;
  resolve?: Resolver;
  idleMs?: number;
}

interface Kept {
  opened: Promise<Localhost>;
  members: number;
  timer?: NodeJS.Timeout;
}

/** Whom a link is for. Those with one `key` share a `localhost`. */
interface User {
  key: string;
  userHome: string;
  writable?: string[];
  outside?: boolean;
}

type ForwardingLease = Lease & Partial<Pick<Membership, "follow" | "want" | "flushContacts">>;

/** Connects each command to its conversation's network, as far as the platform can. */
export class Networks {
  readonly #parts: NetworkParts;
  readonly #kept = new Map<string, Kept>();
  #canEnter = false;

  constructor(parts: NetworkParts) {
    this.#parts = parts;
  }

  async start(command: Command, gate: HostGate): Promise<RunningCommand> {
    const { boundary, outside } = command;
    const { own, userHome, writable } = boundary;
    const key = keyInView(command.localhost ?? own.root);
    const lease = await this.lease({ key, userHome, writable, outside }, gate);
    const running = await this.#parts.sandbox.startCommand({ ...command, link: lease?.link }).catch((error) => {
      lease?.release();
      throw error;
    });
    if (!lease) return running;

    const forwarder = running.pid === undefined ? undefined : lease.follow?.(running.pid);
    return {
      ...running,
      ended: running.ended.finally(lease.release),
      forwardPorts: forwarder?.refresh.bind(forwarder),
      want: lease.want,
      flushContacts: lease.flushContacts,
    };
  }

  async lease(user: User, gate: HostGate): Promise<ForwardingLease | undefined> {
    const { sandbox, env, log } = this.#parts;
    if (gate.idle && !this.#kept.has(user.key)) return undefined;
    if (user.outside || sandbox.status.kind === "none") {
      // Nothing holds it back. The proxy only stands in for one whose password it must not see.
      const open = { record: gate.record.bind(gate), judge: async () => undefined };
      return Object.entries(env).some(holdsProxyLogin) ? this.#leaseShared(user, open) : undefined;
    }

    try {
      if (sandbox.bwrap) return await this.#leaseOwn(user, gate, sandbox.bwrap);
      return await this.#leaseShared(user, gate, await allowedPorts(gate));
    } catch (error) {
      log.warn({ err: error }, "a process gets no network");
      gate.unavailable(messageOf(error));
      return undefined;
    }
  }

  async #leaseOwn(user: User, gate: HostGate, bwrap: string): Promise<ForwardingLease> {
    const { key } = user;
    const kept = this.#kept.get(key) ?? { opened: this.#open(user, bwrap), members: 0 };
    this.#kept.set(key, kept);
    kept.members++;
    clearTimeout(kept.timer);

    const localhost = await kept.opened.catch((error) => {
      this.#kept.delete(key);
      throw error;
    });
    const { proxy, leave, ...controls } = await localhost.join(gate);
    const { namespace } = localhost;
    const close = (): void => {
      this.#kept.delete(key);
      localhost.close();
    };

    return {
      link: { proxy, namespace: { id: namespace.id, enter: namespace.enter } },
      ...controls,
      release: () => {
        leave();
        if (--kept.members === 0) kept.timer = setTimeout(close, this.#parts.idleMs ?? IDLE_MS).unref();
      },
    };
  }

  async #open(user: User, bwrap: string): Promise<Localhost> {
    const nsenter = findNsenter();
    const [namespace, server] = await Namespace.open({ bwrap, nsenter });
    const localhost = new Localhost(namespace, server, this.#uplink(user));
    if (this.#canEnter) return localhost;

    // Where a sandbox cannot be built inside another namespace, commands must still run.
    const trial = [bwrap, "--unshare-user", "--ro-bind", "/", "/", "/bin/sh", "-c", ":"];
    const { code, failure } = await inView(undefined, () => probe(nsenter, [...namespace.enter.slice(1), ...trial]));
    this.#canEnter = code === 0;
    if (this.#canEnter) return localhost;

    localhost.close();
    throw new Error(failure);
  }

  /** A proxy of its own on this machine's loopback. */
  async #leaseShared(
    user: User,
    gate: Pick<HostGate, "judge" | "record">,
    localPorts?: Link["localPorts"],
  ): Promise<ForwardingLease> {
    const proxy = new HostProxy(gate, this.#uplink(user));
    const server = createServer().listen(0, "127.0.0.1");
    await once(server, "listening");
    accepting(server, (client) => proxy.serve(client));

    return {
      link: { proxy: new URL(`http://127.0.0.1:${(server.address() as AddressInfo).port}`), localPorts },
      flushContacts: () => proxy.flush(),
      release() {
        server.close();
        proxy.close();
      },
    };
  }

  #uplink({ userHome, writable }: User): Uplink {
    const { env, resolve } = this.#parts;
    return { env, resolve, mirrors: findMirrors(env, userHome, writable) };
  }
}

/** With no `localhost` of its own, a process reaches the machine's directly. So its ports are judged before it starts. */
async function allowedPorts(gate: HostGate): Promise<Link["localPorts"]> {
  const ports: number[] = [];
  for (const service of gate.services) {
    const port = parseHostPattern(service)?.port;
    if ((await gate.judge({ host: `localhost:${port ?? "*"}` })) !== undefined) continue;
    if (port === undefined) return "all";
    ports.push(port);
  }
  return ports;
}
