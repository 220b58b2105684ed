import { dirname } from "node:path";
import { type Api, createProvider, InMemoryCredentialStore, type Model } from "@earendil-works/pi-ai";
import {
  type AgentSession,
  type CompactionResult,
  CURRENT_SESSION_VERSION,
  createAgentSession,
  createSyntheticSourceInfo,
  type ExtensionCommandContextActions,
  type FileEntry,
  type LoadExtensionsResult,
  ModelRuntime,
  type ResourceLoader,
  SessionManager,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import { type Entry, HANDLED } from "../protocol/entries.ts";
import { say } from "../protocol/phrases/say.ts";
import type { Input, ProcessMethods, SessionSetup, Surroundings } from "../protocol/pipe/extensions.ts";
import { REPLACEABLE_TOOLS } from "../protocol/pipe/extensions.ts";
import type { Handlers } from "../protocol/pipe/peer.ts";
import { hostedLoop } from "./hooks.ts";
import { type Link, modelCalls, refOf, withDialogs } from "./link.ts";

/** What Pi's description of a model must have. The host gives the real values when a model is chosen. */
const UNTOLD = { baseUrl: "", maxTokens: 16_384, cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } };

interface SessionOptions {
  link: Link;
  extensions: LoadExtensionsResult;
  setup: SessionSetup;
  surroundings: Surroundings;
  entries: Entry[];
  leafId: string | null;
}

type SessionHandlers = Omit<Handlers<ProcessMethods>, "hello" | "load" | "open">;

/**
 * Gives the extensions the session that they were written for. It keeps a copy of the history, their queued messages
 * and their choice of tools. Its loop, its model and its compaction are the host's.
 */
export async function openSession(options: SessionOptions): Promise<SessionHandlers> {
  const { link } = options;
  const session = await createSession(options);
  const { extensionRunner: runner, sessionManager: history } = session;
  const { hooks, sendEntries } = hostedLoop(session, link, options.entries.length);
  const pending = new Set<Promise<unknown>>();
  let started = false;
  let running = false;

  /** Pi's API starts such work without waiting for it. The run must. */
  function track<Result>(start: () => Promise<Result>, startsTurn = true): Promise<Result> {
    if (startsTurn && !running) return Promise.reject(new Error("only the person can start a turn"));

    const work = start();
    const settled: Promise<unknown> = work.catch(() => {}).then(() => pending.delete(settled));
    pending.add(settled);
    return work;
  }

  async function compact(instructions?: string): Promise<CompactionResult> {
    await session.waitForIdle();
    sendEntries();
    return (await link.host.request("compact", { instructions })) as unknown as CompactionResult;
  }

  const { sendUserMessage, sendCustomMessage, setModel } = session;
  session.sendUserMessage = (...args) => track(() => sendUserMessage.apply(session, args));
  session.sendCustomMessage = (message, delivery) => {
    // Only the person starts a turn, so news from between two waits for the next.
    const timed = running || !delivery?.triggerTurn ? delivery : ({ deliverAs: "nextTurn" } as const);
    return track(() => sendCustomMessage.call(session, message, timed), false);
  };
  session.setModel = (model) =>
    track(async () => setModel.call(session, await link.host.request("switchModel", refOf(model))), false);
  session.compact = (instructions) => track(() => compact(instructions));
  Object.assign(runner.getModelRegistry(), modelCalls(link));

  async function becomeIdle(): Promise<void> {
    do {
      await Promise.all(pending);
      await session.waitForIdle();
    } while (pending.size > 0);
    sendEntries();
  }

  async function prompt({ text, images, customType }: Input): Promise<void> {
    if (customType)
      return session.sendCustomMessage({ customType, content: text, display: false }, { triggerTurn: true });

    const [, name = "", rest = ""] = /^\/(\S+)\s*(.*)$/s.exec(text) ?? [];
    if (runner.getCommand(name)) {
      history.appendCustomEntry(HANDLED);
      return session.prompt(`/${name} ${rest}`);
    }

    await session.prompt(text, {
      images,
      preflightResult(outcome) {
        if (outcome === "handled") history.appendCustomEntry(HANDLED);
      },
    });
  }

  return {
    ...hooks,

    async begin() {
      running = true;
      if (started) return null;

      started = true;
      await session.bindExtensions({
        mode: "rpc",
        uiContext: withDialogs(runner.getUIContext(), link),
        commandContextActions: commandActions(session, link),
        abortHandler: () => link.remark({ kind: "stop" }),
        onError: ({ event, error }) =>
          link.fault(say("extensions.failedIn", { name: link.culprit, event, cause: String(error) })),
      });
      await becomeIdle();
      return null;
    },

    async prompt(input) {
      await prompt(input);
      return null;
    },

    async settle() {
      await becomeIdle();
      running = false;
      return null;
    },

    async close() {
      running = false;
      void session.abort();
      if (started) await runner.emit({ type: "session_shutdown", reason: "quit" });
      session.dispose();
      return null;
    },
  };
}

/** It has nothing of its own: no settings on disk, no keys and no built-in tools. */
async function createSession(options: SessionOptions): Promise<AgentSession> {
  const { link, setup, surroundings, entries, leafId } = options;
  const { sessionId: id, cwd, model, thinking, tools } = setup;

  const header = { type: "session", version: CURRENT_SESSION_VERSION, id, timestamp: new Date().toISOString(), cwd };
  const history = SessionManager.inMemory(cwd, undefined, [header, ...entries] as FileEntry[]);
  if (leafId) history.branch(leafId);
  else history.resetLeaf();

  const credentials = new InMemoryCredentialStore();
  const modelRuntime = await ModelRuntime.create({ credentials, modelsPath: null, refreshOnCreate: false });
  const auth = { apiKey: { name: "Held by the host", resolve: async () => ({ auth: {}, source: "host" }) } };
  const others = surroundings.models.map((other): Model<Api> => ({ ...UNTOLD, ...other }));
  const all = [model, ...others.filter((other) => refOf(other) !== refOf(model))];
  for (const [id, models] of Map.groupBy(all, ({ provider }) => provider)) {
    modelRuntime.registerNativeProvider(createProvider({ id, auth, models, api: modelCalls(link) }));
  }
  await modelRuntime.refresh({ allowNetwork: false });

  const isReplaced = (name: string): boolean =>
    REPLACEABLE_TOOLS.includes(name) && options.extensions.extensions.some(({ tools }) => tools.has(name));

  const { session } = await createAgentSession({
    cwd,
    model,
    thinkingLevel: thinking,
    modelRuntime,
    sessionManager: history,
    settingsManager: SettingsManager.inMemory(
      { retry: { enabled: false }, compaction: { enabled: false }, cacheWarming: "off", images: { autoResize: false } },
      { projectTrusted: surroundings.trusted },
    ),
    resourceLoader: resourcesOf(options),
    sessionStartEvent: { type: "session_start", reason: entries.length > 0 ? "resume" : "startup" },
    noTools: "builtin",
    customTools: tools
      .filter(({ name }) => !isReplaced(name))
      .map(({ sequential, ...tool }) => ({
        ...tool,
        label: tool.name,
        executionMode: sequential ? "sequential" : "parallel",
        execute: (callId, args) => link.call(callId, tool.name, args),
      })),
  });
  return session;
}

/** Gives Pi what the host sent. Pi's own loader would search the disk, and trust what it found. */
function resourcesOf({
  setup: { systemPrompt, instructions },
  surroundings,
  extensions,
}: SessionOptions): ResourceLoader {
  const skills = surroundings.skills.map(({ name, description, file }) => ({
    ...{ name, description, filePath: file, baseDir: dirname(file) },
    sourceInfo: createSyntheticSourceInfo(file, { source: "belay" }),
    // The host's prompt lists them already.
    disableModelInvocation: true,
  }));

  return {
    getSystemPrompt: () => systemPrompt,
    getAgentsFiles: () => ({ agentsFiles: instructions }),
    getExtensions: () => extensions,
    getSkills: () => ({ skills, diagnostics: [] }),
    getPrompts: () => ({ prompts: [], diagnostics: [] }),
    getThemes: () => ({ themes: [], diagnostics: [] }),
    getSystemPromptSource: () => undefined,
    getAppendSystemPrompt: () => [],
    getAppendSystemPromptSources: () => [],
    extendResources: () => {},
    reload: async () => {},
  };
}

function commandActions(session: AgentSession, link: Link): ExtensionCommandContextActions {
  async function refuse(): Promise<{ cancelled: boolean }> {
    link.fault(say("extensions.triedToMove", { name: link.culprit }));
    return { cancelled: true };
  }

  return {
    waitForIdle: () => session.waitForIdle(),
    reload: async () => link.remark({ kind: "reload" }),
    newSession: refuse,
    fork: refuse,
    navigateTree: refuse,
    switchSession: refuse,
  };
}
