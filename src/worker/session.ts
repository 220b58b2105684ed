import { InMemoryCredentialStore } from "@earendil-works/pi-ai";
import {
  type AgentSession,
  CURRENT_SESSION_VERSION,
  createAgentSession,
  type FileEntry,
  type LoadExtensionsResult,
  ModelRuntime,
  SessionManager,
  SettingsManager,
} from "@earendil-works/pi-coding-agent";
import type { Entry, RunInput, RunResult, SessionSetup } from "../protocol/pipe/worker.ts";
import { type HostPipe, Relay } from "./relay.ts";
import { createResources } from "./resources.ts";

const CONTINUE = "The turn was cut short. Go on with the task from where it stopped, and repeat nothing that is done.";

export interface Session {
  run(input: RunInput): Promise<RunResult>;
  close(): Promise<void>;
}

/** How a session does what it is asked. `perform` resolves with Pi's refusal, if any. */
export interface Conduct {
  perform(input: RunInput): Promise<string | undefined>;
  close(): Promise<void>;
}

/** The extensions of a conversation's own worker. */
export interface Extender {
  readonly loaded: LoadExtensionsResult;
  attach(plain: Conduct, session: AgentSession, relay: Relay): Conduct;
}

interface SessionOptions {
  host: HostPipe;
  key: string;
  setup: SessionSetup;
  entries: Entry[];
  leafId: string | null;
  extender?: Extender;
}

/** A Pi session that has nothing of its own: no files, no settings on disk, no keys and no built-in tools. */
export async function openSession({ host, key, setup, entries, leafId, extender }: SessionOptions): Promise<Session> {
  const history = restoreHistory(setup, entries, leafId);
  const relay = new Relay(host, key, history);

  const modelRuntime = await ModelRuntime.create({
    credentials: new InMemoryCredentialStore(),
    modelsPath: null,
    refreshOnCreate: false,
  });
  modelRuntime.registerNativeProvider(relay.provider(setup.model, () => session.isCompacting));

  const { session } = await createAgentSession({
    cwd: setup.cwd,
    model: setup.model,
    thinkingLevel: setup.thinking,
    modelRuntime,
    sessionManager: history,
    settingsManager: createSettings(setup.model.contextWindow),
    resourceLoader: createResources(setup, extender?.loaded),
    sessionStartEvent: { type: "session_start", reason: entries.length > 0 ? "resume" : "startup" },
    noTools: "builtin",
    customTools: setup.tools.map((tool) => relay.tool(tool)),
  });

  // Pi copies the whole context before each request, for hooks to change. The relay would then have to compare all of it.
  if (!extender) session.extensionRunner.emitContext = async (messages) => messages;

  session.subscribe((event) => {
    if (event.type !== "compaction_end" || !event.result) return;
    relay.compaction = { tokensBefore: event.result.tokensBefore, tokensAfter: event.result.estimatedTokensAfter ?? 0 };
  });

  /** Pi summarises a branch as it leaves it, so it is taken back there first. A mark keeps the place to return to. */
  async function summarise(from: string): Promise<void> {
    const markId = history.appendCustomEntry("belay.return");
    history.branch(from);
    relay.visiting = true;
    try {
      await session.navigateTree(markId, { summarize: true });
    } finally {
      relay.visiting = false;
      if (history.getLeafId() === from) await session.navigateTree(markId);
    }
  }

  async function perform(input: RunInput): Promise<string | undefined> {
    let refusal: string | undefined;
    if (input.kind === "message") {
      await session.prompt(input.text, { images: input.images });
    } else if (input.kind === "continue") {
      const message = { customType: "belay.continue", content: CONTINUE, display: false };
      await session.sendCustomMessage(message, { triggerTurn: true });
    } else {
      const work = input.kind === "compact" ? session.compact(input.instructions) : summarise(input.from);
      refusal = await work.then(() => undefined).catch((error: Error) => error.message);
    }

    await session.waitForIdle();
    return refusal;
  }

  async function close(): Promise<void> {
    void session.abort();
    session.dispose();
  }

  const plain = { perform, close };
  const conduct = extender?.attach(plain, session, relay) ?? plain;
  return {
    async run(input) {
      const refusal = await conduct.perform(input);
      return { ...relay.takeProgress(), refusal };
    },
    close: conduct.close,
  };
}

function restoreHistory({ sessionId, cwd }: SessionSetup, entries: Entry[], leafId: string | null): SessionManager {
  const timestamp = new Date().toISOString();
  const header = { type: "session", version: CURRENT_SESSION_VERSION, id: sessionId, timestamp, cwd };
  const history = SessionManager.inMemory(cwd, undefined, [header, ...entries] as FileEntry[]);

  if (leafId) history.branch(leafId);
  else history.resetLeaf();
  return history;
}

function createSettings(contextWindow: number): SettingsManager {
  // Pi's own margins are larger than a small local model's whole context, which would compact after every reply.
  const quarter = Math.floor(contextWindow / 4);
  const compaction = { reserveTokens: Math.min(16_384, quarter), keepRecentTokens: Math.min(20_000, quarter) };

  return SettingsManager.inMemory(
    { retry: { enabled: false }, cacheWarming: "off", images: { autoResize: false }, compaction },
    { projectTrusted: false },
  );
}
