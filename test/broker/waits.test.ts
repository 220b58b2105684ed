import { describe, expect, onTestFinished, test } from "vitest";
import { TurnSecrets } from "../../src/host/base/turn-secrets.ts";
import { RunHandle } from "../../src/host/run/handle.ts";
import { closeAbandonedWaits, Waits } from "../../src/host/run/waits.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import { log, makeHome } from "../store/home.ts";

const conversationId = crypto.randomUUID();
const KINDS = [
  {
    kind: "approval",
    request: { id: "one", conversationId, messageId: "group", items: [] },
    answer: { choice: "once" },
    misfit: { choice: "once", except: [3] },
  },
  {
    kind: "dialog",
    request: { id: "one", extension: "pins", kind: "select", title: "Which?", text: "", options: ["a"] },
    answer: "a",
    misfit: "b",
  },
];

describe.each(KINDS)("a wait of kind $kind", ({ kind, request, answer, misfit }) => {
  function ask(limits = {}, attended = true) {
    const home = makeHome();
    const store = new Store(openDatabase(home), log);
    onTestFinished(() => store.close());

    const extra = { model: { useModel: "m1" } };
    store.append({ conversationId }, { type: "conversation.created", name: "Test", agent: "builtin", extra });
    const run = new RunHandle(store, { conversationId, runId: crypto.randomUUID(), turn: 1 }, "reply");
    const approvals = { timeoutSeconds: null, closeGraceSeconds: 0, ...limits };
    run.rights = { attended };
    const waits = new Waits(store, { current: () => ({ approvals }) }, new TurnSecrets(home));
    const withdrawal = new AbortController();
    const response = waits.ask(run, kind, request, withdrawal.signal);
    const waiting = () => store.conversation(conversationId).state.waiting;
    return { store, run, waits, withdrawal, response, waiting };
  }

  test("takes one answer that fits, in its own conversation", async () => {
    const { waits, response, waiting } = ask();
    expect(() => waits.answer(crypto.randomUUID(), kind, "one", answer)).toThrow("No such");
    expect(() => waits.answer(conversationId, kind, "one", misfit)).toThrow(/no item|no answer/);
    expect(waiting()).toBe(1);

    waits.answer(conversationId, kind, "one", answer);
    expect(() => waits.answer(conversationId, kind, "one", answer)).toThrow("No such");
    expect(await response).toEqual({ answer });
    expect(waiting()).toBe(0);
  });

  function closeWindow({ waits }) {
    const window = waits.openWindow("window");
    window.show(conversationId);
    window.leave("closed");
  }

  test.each([
    ["its time is up", "timeout", "paused", { timeoutSeconds: 0.01 }, () => {}],
    ["its last window is closed", "window_closed", "paused", {}, closeWindow],
    ["the run is stopped", "stop", "stopped", {}, ({ run }) => run.end({ outcome: "stopped" })],
    ["it is withdrawn", "stop", undefined, {}, ({ withdrawal }) => withdrawal.abort()],
  ])("ends with no answer when %s", async (_, lapse, outcome, limits, act) => {
    const asked = ask(limits);
    act(asked);
    expect(await asked.response).toEqual({ lapse });
    expect(asked.run.ending?.outcome).toBe(outcome);
    expect(asked.waiting()).toBe(0);
  });

  test("never opens where nobody can answer", async () => {
    const { response, waiting } = ask({}, false);
    expect(waiting()).toBe(0);
    expect(await response).toEqual({ lapse: "unattended" });
  });

  test("is closed from the store alone", () => {
    const { store, waiting } = ask();
    for (const event of closeAbandonedWaits(store, conversationId, "restart")) store.append({ conversationId }, event);
    expect(waiting()).toBe(0);
    expect(closeAbandonedWaits(store, conversationId, "restart")).toEqual([]);
  });
});
