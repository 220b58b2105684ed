import { dirname } from "node:path";
import type { Caller } from "../protocol/caller.ts";
import { General, Permissions, Spending } from "../protocol/config.ts";
import type { Conversation } from "../protocol/conversations.ts";
import type { ConversationId } from "../protocol/ids.ts";
import type { Language } from "../protocol/phrases/schema.ts";
import { usesIn } from "../protocol/uses.ts";
import { createExtensions, type Extensions } from "./addons/extensions/extensions.ts";
import type { Installer } from "./addons/install/installer.ts";
import { openMcpOnDemand } from "./addons/mcp/on-demand.ts";
import { Skills } from "./addons/skills/skills.ts";
import { Trust } from "./addons/trust/trust.ts";
import { acpDrivers } from "./agents/acp/agents.ts";
import { openAgentSettings } from "./agents/acp/settings.ts";
import { aionrsDriver } from "./agents/aionrs/driver.ts";
import { builtinDriver } from "./agents/builtin/driver.ts";
import { openChannelsOnDemand } from "./away/channels/on-demand.ts";
import { Inbox } from "./away/inbox.ts";
import type { Schedules } from "./away/schedules/schedules.ts";
import { scheduleTool } from "./away/schedules/tool.ts";
import { openSection, openSettings } from "./base/config/settings.ts";
import { openHome, personIn } from "./base/home.ts";
import { releaseMemoryWhenIdle } from "./base/idle-memory.ts";
import { openLog } from "./base/log/log.ts";
import { readManifest } from "./base/manifest.ts";
import { TurnSecrets } from "./base/turn-secrets.ts";
import { inView } from "./base/view.ts";
import type { BrokerParts, ResourceSource } from "./broker/broker.ts";
import { Broker } from "./broker/broker.ts";
import { Checkpoints } from "./broker/checkpoints/checkpoints.ts";
import { findDefaultMode } from "./broker/default-mode.ts";
import { createEffects } from "./broker/effects.ts";
import { createGrants } from "./broker/grants.ts";
import { checkRules } from "./broker/policy/rules.ts";
import { drawUnderRules, FileBrowser } from "./conversations/browse.ts";
import { type CallerParts, Callers } from "./conversations/callers.ts";
import { createConversations } from "./conversations/conversations.ts";
import { StoredJobs, wakeConversations } from "./conversations/jobs.ts";
import { nameConversations } from "./conversations/naming.ts";
import { Ownership } from "./conversations/ownership.ts";
import { Places } from "./conversations/places.ts";
import { Rewinds } from "./conversations/rewinds.ts";
import { Runner } from "./conversations/runner.ts";
import { Runtimes } from "./conversations/runtimes.ts";
import { Teams } from "./conversations/team/team.ts";
import { copySample, TOUR_MODEL, withTour } from "./conversations/tour/tour.ts";
import { Uploads } from "./conversations/uploads.ts";
import type { Harness, Host, HostOptions } from "./host.ts";
import { createModels } from "./models/create.ts";
import type { Models } from "./models/models.ts";
import { UsageReports } from "./models/usage.ts";
import { Diagnostics } from "./observe/diagnostics/diagnostics.ts";
import { readStatus } from "./observe/status.ts";
import { Traces } from "./observe/traces/traces.ts";
import { Meter } from "./run/meter.ts";
import { Waits } from "./run/waits.ts";
import { drawBoundary } from "./sandbox/boundary/boundary.ts";
import { JobTable } from "./sandbox/jobs.ts";
import { openSandbox } from "./sandbox/open.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";
import { keepDailyBackups } from "./store/backups.ts";
import { openDatabase } from "./store/open.ts";
import { Store } from "./store/store.ts";
import { createDocuments } from "./tools/documents/documents.ts";
import { createTools, toolNames } from "./tools/registry.ts";
import { WebSearch } from "./tools/web-search/web-search.ts";

const RECOVERY_INTERVAL_MS = 1000;

const NO_HARNESS: Harness = {
  home: (home) => home,
  sandbox: (sandbox) => sandbox,
  models: (models) => models,
  resources: async () => ({}),
  permits: () => true,
};

/** What all callers of a host share. */
interface SharedParts extends Pick<BrokerParts, "home" | "store" | "settings" | "waits" | "checkpoints" | "log"> {
  version: string;
  distFolder: string;
  harness: Harness;
  jobs: JobTable;
  trust: Trust;
  skills: Skills;
  traces: Traces;
  runtimes: Runtimes;
  scheduling: ResourceSource;
  teams(): Teams;
}

interface WiredCaller extends CallerParts {
  sandbox: Sandbox;
  models: Models;
  extensions: Extensions;
  documents: BrokerParts["documents"];
  loadMcp: Host["mcp"];
}

/** Wires together all that depends on the variables and flags of whoever asks for a run. */
function wireCaller(shared: SharedParts, caller: Caller & Pick<HostOptions, "isServer">, opened: Sandbox): WiredCaller {
  const { store, settings, log, version, distFolder, harness, jobs, trust, skills, traces, runtimes } = shared;
  const { env, attended, allowed, flags = {} } = caller;
  const home = { ...shared.home, ...personIn(env) };
  const sandbox = harness.sandbox(opened);

  const extensions = createExtensions({ home, settings, trust, sandbox, log, distFolder, jobs });
  extensions.setFlags(flags);
  const models = harness.models(
    withTour(
      createModels({
        home,
        env,
        settings,
        log,
        version,
        declared: extensions.routes,
        onTest: (attempt) => store.requests.addTest(attempt),
      }),
    ),
  );
  const documents = createDocuments(sandbox, distFolder);
  const webSearch = new WebSearch({ home, settings, env, version });
  const tools = createTools({
    home,
    store,
    webSearch,
    env,
    version,
    distFolder,
    sandbox,
    jobs,
    canWake: caller.isServer || caller.detached,
  });
  const meter = new Meter(store, models, settings, traces.onExchange);
  const broker = new Broker({ ...shared, home, meter, tools, documents, permits: harness.permits });
  const mcp = openMcpOnDemand({
    ...{ ...shared, home, env, sandbox, allowed },
    granted: (folder) => store.grants.keys(null, folder),
  });

  const external = { home, env, settings, store, models, meter, sandbox, log };
  const drivers = [
    builtinDriver({ home, store, extensions, models, meter, sandbox }),
    aionrsDriver(external),
    acpDrivers({ ...external, version, jobs, trust }),
  ];
  const resourceSources: ResourceSource[] = [
    extensions.resources,
    skills.resources,
    mcp.resources,
    trust.resources,
    harness.resources,
    async (run) => ({ allowed: [...(run.rights.allowed ?? []), ...(run.conversation().extra.allow ?? [])] }),
    shared.scheduling,
    (run, _hosts, broker) => shared.teams().resources(run, broker, models),
  ];

  return {
    rights: { attended, allowed },
    ...{ broker, resourceSources, drivers, sandbox, models, extensions, documents },
    loadMcp: mcp.load,
    defaultMode: () => findDefaultMode(settings, sandbox),
    async close() {
      await Promise.all([runtimes.closeAll(drivers), models.close(), mcp.close()]);
      await extensions.close();
    },
  };
}

/** Wires the host together. */
export async function startHost(options: HostOptions): Promise<Host> {
  const { env, distFolder, resident, isServer = false, harness = NO_HARNESS } = options;
  checkRules(options.allowed ?? [], toolNames());
  const home = harness.home(openHome(env));
  const log = openLog(home);
  const [{ version }, ownSandbox] = await Promise.all([readManifest(distFolder), openSandbox({ env, log })]);
  const settings = openSettings(home, toolNames());

  const store = new Store(openDatabase(home), log);
  const traces = new Traces({ home, env, settings, store, log, version });
  const backups = keepDailyBackups(home, log, () => store.events.lastSeq() > 0);
  const ownership = new Ownership(home, store);
  const diagnostics = new Diagnostics({ home, env, distFolder, store, log });
  const secrets = new TurnSecrets(home);
  const waits = new Waits(store, settings, secrets);
  const trust = new Trust(home);
  const skills = new Skills({ home, settings, trust, distFolder });
  const checkpoints = new Checkpoints(home, settings, log);
  const storedJobs = new StoredJobs({ home, store, ownership });
  const onJobsChange = (conversationId: ConversationId): void => {
    checkpoints.noteJobs(conversationId, jobs.running(conversationId).length > 0);
    store.feed.publish({ kind: "jobs", conversationId });
  };
  const jobs = new JobTable(log, onJobsChange, storedJobs);
  const runtimes: Runtimes = new Runtimes(store, (id) => callers.of(id).drivers);

  const shared: SharedParts = {
    ...{ home, store, settings, waits, checkpoints, log, version, distFolder },
    ...{ harness, jobs, trust, skills, traces, runtimes },
    scheduling: async (run) => ({ tools: isServer ? [scheduleTool(run, loadSchedules)] : [] }),
    teams: () => teams,
  };
  const own = wireCaller(shared, options, ownSandbox);
  const { sandbox, models, extensions, documents, drivers, defaultMode } = own;
  const terminalKeys = new Set<string>();
  const callers = new Callers({
    ...{ store, settings, log, own, secrets },
    terminal: isServer || options.harness ? undefined : { ...own.rights, env, flags: options.flags },
    async open(caller) {
      checkRules(caller.allowed ?? [], toolNames());
      const { findSecrets } = await import("./addons/known-keys.ts");
      for (const key of findSecrets(home, caller.env)) terminalKeys.add(key);
      return wireCaller(shared, caller, await openSandbox({ env: caller.env, log }));
    },
  });

  const places: Places = new Places(store, () => ({ ...conversationParts, env, bwrap: sandbox.bwrap }));
  const runnerParts = { home, checkpoints, places, store, ownership, runtimes, callers, settings, log, isServer };
  const runner = new Runner(runnerParts);
  const conversationParts = { ...runnerParts, runner, jobs };
  const conversations = createConversations(conversationParts);
  const teams: Teams = new Teams({ ...conversationParts, trust });
  const effects = createEffects(home, store, (id, work) => places.inside(id, work));
  const inbox = new Inbox({ store, waits, effects, conversations, isServer });
  const channels = openChannelsOnDemand({
    ...{ home, env, terminalKeys, version, settings, store, inbox, conversations, log, isServer },
  });

  const uploads = new Uploads(home, store);
  let schedules: Promise<Schedules> | undefined;
  function loadSchedules(): Promise<Schedules> {
    const parts = { store, conversations, uploads, log, isServer };
    schedules ??= inView(undefined, () =>
      import("./away/schedules/schedules.ts").then(({ Schedules }) => new Schedules(parts)),
    );
    return schedules;
  }

  let closing: Promise<void> | undefined;
  async function tend(): Promise<void> {
    await storedJobs.closeAbandoned(places, log);
    await runner.tendAll();
    callers.sweep();
    if (!isServer) return;

    await wakeConversations(runner, runnerParts);
    await channels.tend();
    if (!schedules && !closing && store.schedules.exist()) await loadSchedules();
  }

  await tend();
  const recovery = setInterval(() => {
    tend().catch((error) => log.warn({ err: error }, "could not look for abandoned runs"));
  }, RECOVERY_INTERVAL_MS).unref();
  const releasing = isServer ? releaseMemoryWhenIdle() : undefined;

  if (resident) await uploads.sweep().catch((error) => log.warn({ err: error }, "could not sweep old uploads"));

  const stopNaming = resident ? nameConversations(store, models, settings, log) : undefined;

  async function startTour(language: Language = "en"): Promise<Conversation> {
    const { name, task } = (await import("./conversations/tour/script.ts")).openingOf(language);
    const { id, extra } = await conversations.create({ name, model: TOUR_MODEL });
    await copySample(dirname(distFolder), extra.workspace);
    await conversations.send(id, { text: task });
    return conversations.get(id);
  }

  let installer: Promise<Installer> | undefined;
  function loadInstaller(): Promise<Installer> {
    const parts = { home, settings, sandbox, env, version };
    installer ??= import("./addons/install/installer.ts").then(({ Installer }) => new Installer(parts));
    return installer;
  }

  async function close(): Promise<void> {
    clearInterval(recovery);
    releasing?.[Symbol.dispose]();
    await channels.close();
    await (await schedules)?.close();
    await Promise.all([stopNaming?.(), runner.close()]);
    await Promise.all([own.close(), callers.close(), jobs.close(), checkpoints.close()]);
    await places.close();
    await (await installer)?.close();
    await Promise.all([backups.close(), traces.close()]);
    diagnostics.close();
    ownership.close();
    store.close();
  }

  return {
    home,
    log,
    models,
    conversations,
    diagnostics,
    effects,
    inbox,
    teams,
    schedules: loadSchedules,
    grants: createGrants(home, store),
    rewinds: new Rewinds(conversationParts),
    jobs,
    uploads,
    trust,
    extensions,
    skills,
    installer: loadInstaller,
    mcp: own.loadMcp,
    renameMcpServer: async (from, to) => (await own.loadMcp()).rename(from, to, store),
    channels: channels.load,
    webSearch: new WebSearch({ home, settings, env, version }),
    browse: (id) =>
      new FileBrowser(drawBoundary(home, store.conversation(id)), documents, (work) => places.look(id, work)),
    browseUnderRules: (id) =>
      new FileBrowser(drawUnderRules({ home, store, settings, trust }, id), documents, (work) => places.look(id, work)),
    drafts: () => places.drafts(),
    permissions: openSection(settings, Permissions.keyof().options),
    spending: openSection(settings, Spending.keyof().options),
    assistants: openSection(settings, ["assistants"]),
    general: openSection(settings, General.keyof().options),
    agents: openAgentSettings(settings),
    uses: () => usesIn(settings.current(), store.schedules.list()),
    usage: new UsageReports(store, models, settings),
    traces,
    feed: store.feed,
    status: async () => ({
      ...(await readStatus({ version, home, store, models, sandbox, drivers })),
      defaultMode: defaultMode(),
    }),
    async setCaller(id, window, caller) {
      ownership.refuseIfElsewhere(id);
      await callers.set(id, window, caller);
    },
    startTour,
    openWindow(id) {
      const { show, leave } = waits.openWindow(id);
      const forget = callers.noteWindow(id);
      return {
        show,
        leave(how) {
          leave(how);
          forget();
        },
      };
    },
    answer: (conversationId, approvalId, answer) => waits.answer(conversationId, "approval", approvalId, answer),
    answerDialog: (conversationId, dialogId, answer) => waits.answer(conversationId, "dialog", dialogId, answer),
    hasWork: () => store.conversations.areUnderWay() || store.jobs.mayWake() || store.schedules.mayFire(),
    close() {
      closing ??= close();
      return closing;
    },
  };
}
