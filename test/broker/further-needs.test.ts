import { expect, test } from "vitest";
import { z } from "zod";
import { settleFromEvidence } from "../../src/host/broker/effects.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { openPlace } from "../checkpoints/place.ts";
import { openRun } from "./bench.ts";

/** Runs a call that needs nothing at first, and then does `work` with its execution. */
function startCall(work, attended = true) {
  const prepared = {
    preview: { kind: "url", url: "late" },
    run: async (execution) => ({ state: "completed", text: JSON.stringify(await work(execution)) }),
  };
  const plan = () => ({ target: "late", needs: [{ kind: "own" }], prepare: async () => prepared });
  const tool = { name: "late", category: "exec", parameters: z.unknown(), describe: () => "late", plan };
  const { store, run, waits, batch } = openRun(openPlace({}), { mode: "default", attended, tools: [tool] });

  const id = run.conversationId;
  const calls = batch([{ name: "late", args: {} }]);
  return {
    store,
    reply: calls.submit(0, {}).then(({ content }) => JSON.parse(content[0].text)),
    waiting: () => store.approvals.waiting(id),
    question: () => waitFor("a question", () => store.approvals.waiting(id)[0]),
    answer: (approval, answer) => waits.answer(id, "approval", approval.id, answer),
    stored: () => store.messages.get(calls.messageId).content[0],
  };
}

const host = (name) => ({ kind: "host", host: name });

test("a running call asks once for each further need, and a crash meanwhile leaves its outcome unknown", async () => {
  const call = startCall(({ ask }) => Promise.all(["a.example", "a.example", "b.example"].map(host).map(ask)));

  const first = await call.question();
  expect(first.items).toMatchObject([{ target: "late", wants: "a.example" }]);
  expect((await settleFromEvidence(call.store, call.stored())).state).toBe("indeterminate");
  call.answer(first, { choice: "always", for: "folder" });
  call.answer(await call.question(), { choice: "deny" });

  expect((await call.reply).map(({ allowed }) => allowed)).toEqual([true, true, false]);
  expect(call.stored().further.map(({ wants }) => wants)).toEqual(["a.example", "b.example"]);
  expect(call.store.grants.list()).toMatchObject([{ key: "host a.example:443", conversationId: null }]);
});

test("a question goes when its call ends, and with nobody to ask it is refused at once", async () => {
  const asked = Promise.withResolvers();
  const call = startCall(({ ask }) => {
    void ask(host("a.example"));
    return asked.promise;
  });
  asked.resolve(await call.question());
  await call.reply;
  expect([call.waiting(), call.stored().status]).toEqual([[], "Success"]);

  const alone = startCall(({ ask }) => ask(host("a.example")), false);
  expect(await alone.reply).toEqual({ allowed: false, by: "unattended", detail: "--allow-host a.example:443" });
});
