import type { Rule } from "../../../protocol/config.ts";
import type { Contact } from "../../../protocol/hosts.ts";
import type { JobPort } from "../../../protocol/jobs.ts";
import type { Decision } from "../../../protocol/permission.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import { SCRIPT } from "../../base/paths.ts";
import { namedServices, ruleOnHost } from "../../broker/policy/hosts.ts";
import { programName } from "../../broker/policy/risk/options.ts";
import { undecided } from "../../broker/policy/rules.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import { originalOf, withCopiedDenials } from "../../sandbox/boundary/draft-copies.ts";
import { matchesHost, namesLocalhost, servicesIn } from "../../sandbox/boundary/hosts.ts";
import type { JobTable } from "../../sandbox/jobs.ts";
import type { HostGate, HostRequest } from "../../sandbox/network/route.ts";
import type { RunningCommand } from "../../sandbox/sandbox.ts";
import { describeRefusal } from "../../tools/gate.ts";
import type { Trust } from "../trust/trust.ts";
import { namedHosts, type Workplace } from "./boundary.ts";
import type { Call, User } from "./call.ts";
import type { LocalServer } from "./config.ts";
import { isRegistry } from "./registries.ts";

const MAX_NAMED_HOSTS = 5;
/** So many of the services that its calls have named stay within its reach. */
const MAX_MENTIONED = 16;
/** They fetch the package that they run. */
const PACKAGE_RUNNER = /^(?:npx|bunx|pnpx|uvx|pipx|(?:pnpm|yarn) dlx|npm exec|uv tool)(?: |$)/;
/** Chromium calls these by itself, whatever page it shows. Nobody is asked about them, and no call needs them. */
const BROWSER_UPKEEP =
  /^(?:(?:update|content-autofill|optimizationguide-pa|safebrowsing)\.googleapis|(?:clients2|android\.clients)\.google)\.com$/;

export interface HostsParts {
  home: Home;
  settings: Settings;
  trust: Pick<Trust, "denials">;
  jobs?: Pick<JobTable, "running">;
  /** The rules of this process's command line. */
  allowed?: Rule[];
  /** The keys of a folder's grants. */
  granted?(folder: string): ReadonlySet<string>;
  /** Hears of every contact, also of one that belongs to no conversation. */
  onContacts?(contacts: Contact[]): void;
}

/** Decides on the hosts that one instance of a local server wants, and has them recorded. */
export class ServerHosts {
  /** Until it has answered the handshake. */
  starting = false;
  running: Pick<RunningCommand, "want" | "flushContacts"> | undefined;
  readonly #server: LocalServer;
  readonly #parts: HostsParts;
  readonly #place: Workplace;
  /** The calls that it works on. The latest one's conversation is asked about a new host. */
  readonly #calls = new Set<Call>();
  readonly #refused = new Set<string>();
  #mentioned: string[] = [];
  /** The run that last wanted it. */
  #lastUser: User | undefined;

  constructor(server: LocalServer, parts: HostsParts, place: Workplace) {
    this.#server = server;
    this.#parts = parts;
    this.#place = place;
  }

  get isInCall(): boolean {
    return this.#calls.size > 0;
  }

  /** Whom it works for. That conversation gets the record of the hosts. */
  get #user(): User | undefined {
    return [...this.#calls].at(-1)?.user ?? this.#lastUser;
  }

  /** What its installation has fetched is recorded now. */
  noteStarted(): void {
    this.starting = false;
    this.running?.flushContacts?.();
  }

  workFor(user: User): void {
    this.running?.flushContacts?.();
    this.#lastUser = user;
  }

  /** Before a call, its `localhost` gets what a command with this text would find on the conversation's. */
  async prepare(user: User, text: string): Promise<void> {
    const jobs = this.#parts.jobs?.running(user.run.conversationId) ?? [];
    await Promise.all(jobs.map((job) => job.checkPorts()));

    // A page that one call has opened goes on loading in the next.
    this.#mentioned = [...new Set([...servicesIn(text), ...this.#mentioned])].slice(0, MAX_MENTIONED);
    const services = [...this.#mentioned, ...this.#services(), ...user.hosts.services()];
    await this.running?.want?.(services, this.#portsOf(user));
  }

  begin(call: Call): void {
    this.workFor(call.user);
    this.#calls.add(call);
  }

  end(call: Call): void {
    this.running?.flushContacts?.();
    this.#calls.delete(call);
  }

  /** The hosts that were refused since the last time, because nobody could be asked. */
  takeRefused(): string[] {
    const hosts = [...this.#refused];
    this.#refused.clear();
    return hosts;
  }

  rules(): Rule[] {
    const { home, settings, trust, allowed = [] } = this.#parts;
    const { folders, copied } = this.#place;
    const denials = trust.denials(folders.map((folder) => originalOf(folder, copied)));
    return withCopiedDenials([...settings.current().rules, ...denials, ...allowed], copied, home.userHome);
  }

  gate(boundary: Boundary): HostGate {
    return {
      services: this.#services(),
      mentioned: [],
      judge: async (request) => {
        const decision = await this.#decide(request, boundary).catch(undecided);
        if (decision.by === "unattended" && this.#refused.size < MAX_NAMED_HOSTS) this.#refused.add(request.host);
        return decision.allowed ? undefined : describeRefusal(request, decision);
      },
      record: (contacts) => {
        this.#parts.onContacts?.(contacts);
        this.#user?.hosts.record(contacts);
      },
      unavailable() {},
    };
  }

  async #decide(request: HostRequest, boundary: Boundary): Promise<Decision> {
    const user = this.#user;
    const ofJobs = user ? this.#portsOf(user).map(({ url }) => new URL(url).host) : [];
    const approved = [...namedHosts(this.#server), ...ofJobs].some((pattern) => matchesHost(pattern, request.host));
    const need = { kind: "host", ...request, command: "", approved } as const;
    const mayFetch = this.#mayFetch(request);
    const ruling = await ruleOnHost("host", need, {
      config: { ...this.#parts.settings.current(), rules: this.rules() },
      granted: this.#granted(),
      boundary,
      mode: "default",
      network: this.#server.network || mayFetch,
      unresolved: false,
      unattended: true,
      staysWritable: false,
      created: () => false,
    });
    if (ruling.kind !== "ask") return ruling.decision;
    if (BROWSER_UPKEEP.test(request.host))
      return worded({ allowed: false, by: "boundary", detail: say("approvals.noRule") });

    const call = [...this.#calls].at(-1);
    if (call) return call.ask(need);
    if (!user || user.run.ending) return { allowed: false, by: "unattended" };

    // Between a turn's calls it has what the conversation has. Only an installation is worth a question.
    const { name, installs } = this.#server;
    return user.hosts.decide(need, this.starting && installs ? say("approvals.mcpServer", { name }) : undefined);
  }

  /** A package's own code runs as it starts. So it gets only its registry unasked, and beside a conversation's files only a mirror. */
  #mayFetch(request: HostRequest): boolean {
    const { home } = this.#parts;
    if (!this.starting || !fetchesItself(this.#server, home)) return false;

    const isItsRegistry = isRegistry(home, this.#server, request);
    return request.mirror === true || (isItsRegistry && this.#place.folders.length === 0);
  }

  #services(): string[] {
    return [...namedHosts(this.#server).filter(namesLocalhost), ...namedServices(this.rules(), this.#granted())];
  }

  #portsOf({ run }: User): JobPort[] {
    return this.#parts.jobs?.running(run.conversationId).flatMap((job) => job.describe().ports) ?? [];
  }

  #granted(): ReadonlySet<string> {
    const [workspace] = this.#place.folders;
    return (workspace && this.#parts.granted?.(workspace)) || new Set();
  }
}

/** Whether it is a published package that the person named, so that no agent has a say in what runs as it starts. */
function fetchesItself({ command, args, cwd, workspace }: LocalServer, { userHome }: Home): boolean {
  const name = args.find((arg) => !arg.startsWith("-")) ?? "";
  const isLocal =
    /^(?:[./~]|file:)/.test(name) || args.some((arg) => SCRIPT.test(arg) || /^(?:--from|--package)=[./~]/.test(arg));
  return !workspace && cwd === userHome && !isLocal && PACKAGE_RUNNER.test([programName(command), ...args].join(" "));
}
