import { once } from "node:events";
import { mkdirSync, statSync } from "node:fs";
import type { Readable, Writable } from "node:stream";
import { finished } from "node:stream/promises";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../../../protocol/phrases/say.ts";
import { quoteWords } from "../../../protocol/shell-words.ts";
import { realPath } from "../../base/paths.ts";
import { inView } from "../../base/view.ts";
import { type Access, decideAccess, findExposure, type Mask } from "../../sandbox/access.ts";
import { serverEnvironment } from "../../sandbox/environment.ts";
import { attempt, inspect } from "../../sandbox/inspect.ts";
import { watchNewSockets } from "../../sandbox/lost-mounts.ts";
import { keepTail, startGroup } from "../../sandbox/processes.ts";
import { watchServer } from "../../sandbox/protected-files/servers.ts";
import { type Command, makeOwnFolders, type Sandbox } from "../../sandbox/sandbox.ts";
import { findRoots, ownFolders, serverBoundary, type Workplace } from "./boundary.ts";
import type { Call } from "./call.ts";
import type { LocalServer } from "./config.ts";
import { type HostsParts, ServerHosts } from "./hosts.ts";

/** How long a server has to notice the end of its input. */
const CLOSE_GRACE_MS = 500;
const BLOCKED =
  /ENOENT|EACCES|EBUSY|EPERM|EROFS|no such file|permission denied|not permitted|read-only file|cannot find module|docker\.sock|docker daemon|\bDISPLAY\b/i;
const READ_ONLY = /EROFS|read-?only (?:file|database)/i;
const UNREACHED =
  /ENETUNREACH|ECONNREFUSED|EAI_AGAIN|ENOTFOUND|ERR_CONNECTION_REFUSED|connection refused|connection attempts failed|name resolution|network is unreachable/i;

export interface LocalParts extends HostsParts {
  env: NodeJS.ProcessEnv;
  sandbox: Sandbox;
}

export interface ServerProcess {
  input: Writable;
  output: Readable;
  /** Its exit code, once all its processes are gone. Never rejects. */
  ended: Promise<number>;
  errorsEnded?: Promise<unknown>;
  stderrTail(): string;
  stop(): void;
}

export function isConfined(server: LocalServer, { status }: Sandbox): boolean {
  return server.sandbox && status.kind !== "none";
}

/** Starts a local server for some folders. */
export class Launcher {
  readonly hosts: ServerHosts;
  readonly #server: LocalServer;
  readonly #parts: LocalParts;
  readonly #place: Workplace;
  readonly #restart: () => void;
  #startedWith: string | undefined;
  #masks: Mask[] = [];
  /** Its sandbox has lost a guard. The calls that it works on are watched, so it may finish those. */
  #isExposed = false;

  constructor(server: LocalServer, parts: LocalParts, place: Workplace, restart: () => void) {
    this.hosts = new ServerHosts(server, parts, place);
    this.#restart = restart;
    this.#server = server;
    this.#parts = parts;
    this.#place = place;
  }

  start(): Promise<ServerProcess> {
    return inView(this.#place.view, () => this.#start());
  }

  async #start(): Promise<ServerProcess> {
    const { cwd } = this.#server;
    const isInSandbox = isConfined(this.#server, this.#parts.sandbox);
    if (isInSandbox) mkdirSync(ownFolders(this.#parts.home, this.#server).workspace, { recursive: true, mode: 0o700 });
    if (!statSync(cwd, { throwIfNoEntry: false })?.isDirectory()) throw new PhrasedError(say("mcp.badCwd", { cwd }));

    this.hosts.starting = true;
    this.hosts.takeRefused();
    return isInSandbox ? this.#startConfined() : this.#startUnconfined();
  }

  roots(): string[] {
    const { home, sandbox } = this.#parts;
    return findRoots(home, this.#server, this.#place.folders, isConfined(this.#server, sandbox));
  }

  /** What its entry names or grants for writing, beyond the conversation's folders. */
  writable(): string[] {
    if (!isConfined(this.#server, this.#parts.sandbox)) return [];

    const { writable } = serverBoundary(this.#parts.home, this.#server, this.#place, []);
    return writable.filter((path) => !this.#place.folders.includes(path));
  }

  /** A sandbox is fixed at its start, while rules change, and denied or protected files come and go. */
  async isOutdated(): Promise<boolean> {
    if (this.#startedWith === undefined) return false;
    try {
      const command = this.#command();
      return this.#startedWith !== fingerprint(command, await decideAccess(command));
    } catch {
      // Starting it again says what is wrong.
      return true;
    }
  }

  /** Why it could now read a denied file, if it could. */
  async findExposure(): Promise<Text | undefined> {
    const rules = this.hosts.rules();
    if (this.#startedWith === undefined || !rules.some(({ decision }) => decision === "deny")) return undefined;
    return findExposure(serverBoundary(this.#parts.home, this.#server, this.#place, rules), this.#masks);
  }

  during(call: Call): Disposable {
    this.hosts.begin(call);
    return {
      [Symbol.dispose]: () => {
        this.hosts.end(call);
        this.#restartIfExposed();
      },
    };
  }

  #restartIfExposed(): void {
    if (!this.#isExposed || this.hosts.isInCall) return;
    this.#isExposed = false;
    this.#restart();
  }

  /** If the sandbox may be behind what a server says went wrong: the grant that would help. */
  explain(failure: string): Text[] {
    const { name, workspace } = this.#server;
    if (!isConfined(this.#server, this.#parts.sandbox)) return [];

    const hosts = this.hosts.takeRefused();
    const wayOut = workspace ? "" : say("mcp.leaveSandbox");

    if (hosts.length > 0) return [say("mcp.addHosts", { hosts: JSON.stringify(hosts), name })];
    if (UNREACHED.test(failure)) return [say("mcp.reachesOnly", { name, wayOut })];
    if (this.#place.readOnly && READ_ONLY.test(failure)) return [say("mcp.planCannotWrite")];
    return BLOCKED.test(failure) ? [say("mcp.seesOnly", { name, wayOut })] : [];
  }

  async #startUnconfined(): Promise<ServerProcess> {
    const { command, args, cwd, env } = this.#server;
    const host = this.#parts.env;
    const options = { kind: "server", cwd, env: { ...serverEnvironment(host), ...env }, host } as const;

    const { child, stop } = startGroup([command, ...args], options);
    await once(child, "spawn");
    return { input: child.stdin, output: child.stdout, ended: child.ended, stderrTail: child.stderrTail, stop };
  }

  async #startConfined(): Promise<ServerProcess> {
    const command = this.#command();
    makeOwnFolders(command);
    const access = await decideAccess(command);
    this.#startedWith = fingerprint(command, access);
    this.#masks = access.denied.map((path) => ({ path, access: "read", inode: inspect(path)?.ino }));
    this.#isExposed = false;

    using stack = new DisposableStack();
    stack.use(
      watchServer(command.boundary, [...access.guarded, ...access.denied], () => {
        this.#isExposed = true;
        this.#restartIfExposed();
      }),
    );
    const running = await this.#parts.sandbox.startCommand(command);
    const { channels, output, ended, stop } = running;
    this.hosts.running = running;
    watchNewSockets(command, running, () => {
      this.#restart();
      // It gets no time to end by itself.
      stop();
    });
    const watching = stack.move();
    void ended.then(() => watching.dispose());
    if (!channels) throw new Error("The sandbox gave the server no channels.");
    return {
      input: channels.input,
      output,
      ended,
      errorsEnded: finished(channels.errors, { writable: false }).catch(() => {}),
      stderrTail: keepTail(channels.errors),
      stop() {
        channels.input.end();
        const timer = setTimeout(stop, CLOSE_GRACE_MS);
        void ended.then(() => clearTimeout(timer));
      },
    };
  }

  #command(): Command {
    const { home } = this.#parts;
    const { command, args, cwd, env } = this.#server;
    const boundary = serverBoundary(home, this.#server, this.#place, this.hosts.rules());

    // A link in the home folder is not in the server's own, so it is given the path that was lent.
    const asLent = (word: string): string => {
      const real = word.startsWith("/") ? attempt(() => realPath(word)) : undefined;
      return real && boundary.lent.includes(real) ? real : word;
    };
    const folder = cwd === home.userHome ? '"$HOME"' : quoteWords([asLent(cwd)]);
    const script = `exec <&5 2>&6 5<&- 6>&-; cd ${folder} && exec ${quoteWords([command, ...args.map(asLent)])}`;
    const localhost = JSON.stringify([boundary.own.root, this.#place.folders, this.#place.readOnly]);
    const network = this.hosts.gate(boundary);
    // Trust compares sources, and Python would run what is compiled beside them.
    const compiled = this.#server.workspace ? { PYTHONPYCACHEPREFIX: "/tmp/pycache" } : undefined;
    return {
      script,
      boundary,
      network,
      localhost,
      granted: [],
      env: { ...compiled, ...env },
      channels: true,
      keepsHome: true,
    };
  }
}

function fingerprint(command: Command, { writable, guarded, denied }: Access): string {
  // A folder that has been replaced is no longer the one that is mounted, and a replaced file has lost its mask.
  const identities = [...writable, ...guarded, ...denied].map((path) => [path, inspect(path)?.ino]);
  return JSON.stringify([identities, command.network ? command.network.services : []]);
}
