import type { AgentSession, ExtensionCommandContextActions } from "@earendil-works/pi-coding-agent";
import { HANDLED, type RunInput } from "../../protocol/pipe/worker.ts";
import type { Conduct } from "../session.ts";
import { withDialogs } from "./dialogs.ts";
import type { Link } from "./link.ts";
import { modelCalls } from "./models.ts";

/** A run of a session with extensions lasts until all that they set off has ended. They start with its first run. */
export function extendConduct(plain: Conduct, session: AgentSession, link: Link): Conduct {
  const runner = session.extensionRunner;
  const history = session.sessionManager;
  const sending = new Set<Promise<unknown>>();
  let started = false;
  let running = false;

  function track(send: () => Promise<void>, startsTurn = true): Promise<void> {
    if (startsTurn && !running) return Promise.reject(new Error("only the person can start a turn"));

    const sent = send();
    const settled: Promise<unknown> = sent.catch(() => {}).then(() => sending.delete(settled));
    sending.add(settled);
    return sent;
  }

  // Pi's API calls these without waiting for them.
  const { sendUserMessage, sendCustomMessage } = session;
  session.sendUserMessage = (...args) => track(() => sendUserMessage.apply(session, args));
  session.sendCustomMessage = (message, options) =>
    track(() => sendCustomMessage.call(session, message, options), options?.triggerTurn ?? false);
  Object.assign(runner.getModelRegistry(), modelCalls(link));

  async function settle(): Promise<void> {
    do {
      await Promise.all(sending);
      await session.waitForIdle();
    } while (sending.size > 0);
  }

  async function start(): Promise<void> {
    started = true;
    await session.bindExtensions({
      mode: "rpc",
      uiContext: withDialogs(runner.getUIContext(), link),
      commandContextActions: commandActions(session, link),
      abortHandler: () => link.remark({ kind: "stop" }),
      onError: ({ event, error }) => link.fault(`failed in ${event}: ${error}`),
    });
    await settle();
  }

  async function send(input: Extract<RunInput, { kind: "message" }>): Promise<undefined> {
    const [, name = "", rest = ""] = /^\/(\S+)\s*(.*)$/s.exec(input.text) ?? [];
    if (runner.getCommand(name)) {
      history.appendCustomEntry(HANDLED);
      await session.prompt(`/${name} ${rest}`);
      return;
    }

    const before = history.getEntries().length;
    await plain.perform(input);
    const added = history.getEntries().slice(before);
    if (!added.some((entry) => entry.type === "message" && entry.message.role === "user"))
      history.appendCustomEntry(HANDLED);
  }

  return {
    async perform(input) {
      running = true;
      try {
        if (!started) await start();
        const refusal = await (input.kind === "message" ? send(input) : plain.perform(input));
        await settle();
        return refusal;
      } finally {
        running = false;
      }
    },

    async close() {
      running = false;
      void session.abort();
      if (started) await runner.emit({ type: "session_shutdown", reason: "quit" });
      await plain.close();
    },
  };
}

function commandActions(session: AgentSession, link: Link): ExtensionCommandContextActions {
  async function refuse(): Promise<{ cancelled: boolean }> {
    link.fault("tried to move to another conversation or branch, which in Belay only the person does.");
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
