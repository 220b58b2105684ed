import { closeSync, fstatSync, openSync } from "node:fs";
import type { Server, Socket } from "node:net";
import { currentView } from "../../base/view.ts";
import { type Child, startProcess } from "../processes.ts";

/** A page opens its connections in bursts, so the helper stays a little while for the next. */
const HELPER_IDLE_MS = 2000;
const HELPER_TIMEOUT_MS = 20_000;
/**
 * Above the ports that Linux picks. One of those may be the very port of a service outside, such as an agent's model
 * endpoint, which could then not be put on this `localhost`.
 */
const SERVER_PORT = 61_927;

/**
 * A socket belongs for good to the namespace in which it was made. This script makes sockets there and hands them to
 * the host, which then talks to the sandbox's processes directly: no relay stays inside, and no byte passes through one.
 */
const HELPER = `
const net = require("node:net");
process.on("disconnect", () => process.exit());
process.on("message", ({ id, listen, connect }) => {
  const made = listen ? net.createServer().listen(listen) : net.connect(connect).pause();
  made.on("error", ({ message }) => process.send({ id, error: message }));
  made.on(listen ? "listening" : "connect", () => process.send({ id, pid: process.pid }, made, () => made.close?.()));
});`;

type Address = { host?: string; port: number };
type Reply = { id: number; pid: number; error?: string };
type Made<Handle> = { pid: number; handle: Handle };

export interface NamespacePrograms {
  bwrap: string;
  nsenter: string;
}

/** A network namespace with only a loopback. The host holds it by two descriptors, so it needs no process to last. */
export class Namespace {
  /** Tells it from every other that exists. */
  readonly id: number;
  /** A program that is run behind these words runs inside. */
  readonly enter: string[];
  readonly #descriptors: number[];
  #helper: Helper;
  #closed = false;

  /** Makes one, with a server that listens on all of its addresses. */
  static async open({ bwrap, nsenter }: NamespacePrograms): Promise<[Namespace, Server]> {
    const helper = new Helper([bwrap, "--unshare-user", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"]);
    const { pid, handle } = await helper.make<Server>({ listen: { host: "0.0.0.0", port: SERVER_PORT } });
    try {
      return [new Namespace(nsenter, pid, helper), handle];
    } catch (error) {
      handle.close();
      throw error;
    }
  }

  private constructor(nsenter: string, pid: number, helper: Helper) {
    const [user, net] = [openSync(`/proc/${pid}/ns/user`, "r"), openSync(`/proc/${pid}/ns/net`, "r")];
    const held = `/proc/${process.pid}/fd`;
    this.id = fstatSync(net).ino;
    // One that was made in a view belongs to that view's user, and is entered together with it.
    const outer = currentView()?.enter() ?? [];
    const own = [nsenter, `--user=${held}/${user}`, "--preserve-credentials"];
    this.enter = [...(outer.length > 0 ? outer : own), `--net=${held}/${net}`];
    this.#descriptors = [user, net];
    this.#helper = helper;
  }

  /** Rejects if the port is taken, at any address. */
  listen(port: number): Promise<Server> {
    return this.#make({ listen: { port } });
  }

  connect(address: Address): Promise<Socket> {
    return this.#make({ connect: address });
  }

  close(): void {
    this.#closed = true;
    this.#helper.end();
    for (const descriptor of this.#descriptors.splice(0)) closeSync(descriptor);
  }

  async #make<Handle>(order: object): Promise<Handle> {
    if (this.#closed) throw new Error("The conversation's network has been closed.");
    if (this.#helper.hasEnded) this.#helper = new Helper(this.enter, true);
    return (await this.#helper.make<Handle>(order)).handle;
  }
}

/** The process that runs `HELPER`. Only while it has an order does it keep the host from exiting. */
class Helper {
  hasEnded = false;
  readonly #child: Child;
  readonly #waiting = new Map<number, PromiseWithResolvers<Made<unknown>>>();
  #lastId = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor([program = "", ...args]: string[], entersView = false) {
    const child = startProcess(program, [...args, process.execPath, "-e", HELPER], {
      cwd: "/",
      // It speaks no TLS, so it need not be able to read the settings for that.
      env: { OPENSSL_CONF: "/dev/null" },
      stdio: ["ignore", "ignore", "pipe", "ipc"],
      entersView,
    });
    this.#child = child;
    (child.stderr as Socket | undefined)?.unref();

    child.on("message", ({ id, pid, error }: Reply, handle) => {
      const waiting = this.#waiting.get(id);
      if (handle) waiting?.resolve({ pid, handle });
      else waiting?.reject(new Error(error ?? "The socket did not arrive."));
    });
    void child.ended.then((code) => {
      this.hasEnded = true;
      const cause = child.stderrTail().trim() || `its helper ended with code ${code}`;
      for (const { reject } of this.#waiting.values()) reject(new Error(cause));
    });
  }

  async make<Handle>(order: object): Promise<Made<Handle>> {
    const id = ++this.#lastId;
    const waiting = Promise.withResolvers<Made<unknown>>();
    this.#waiting.set(id, waiting);
    this.#endAfter(HELPER_TIMEOUT_MS);

    try {
      this.#child.send?.({ id, ...order }, () => {});
      return (await waiting.promise) as Made<Handle>;
    } finally {
      this.#waiting.delete(id);
      if (this.#waiting.size === 0) this.#endAfter(HELPER_IDLE_MS).unref();
      this.#child.unref();
      this.#child.channel?.unref();
    }
  }

  end(): void {
    this.hasEnded = true;
    this.#child.kill();
  }

  #endAfter(delayMs: number): NodeJS.Timeout {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.end(), delayMs);
    return this.#timer;
  }
}
