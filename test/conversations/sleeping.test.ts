import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { startHost } from "../../src/host/start.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { processesUsing } from "../../src/testkit/processes.ts";
import { waitFor } from "../../src/testkit/wait.ts";

afterEach(() => vi.useRealTimers());

test("a run that waits long at a card lets go of its sandbox, and goes on or stops as if it had not", async () => {
  const steps = [bash("echo first >> log.txt"), bash("echo second >> log.txt"), say("Done")];
  await using app = await startApp({
    script: ({ messages }) => steps[messages.filter(({ role }) => role === "assistant").length],
  });
  const distFolder = join(import.meta.dirname, "../../dist");
  const host = await startHost({ env: app.env, distFolder, attended: true, isServer: true });
  await using _closing = { [Symbol.asyncDispose]: () => host.close() };
  const { conversations } = host;
  const cardOf = (id) => waitFor("a card", () => conversations.snapshot(id).approvals[0]);

  const ids = [];
  for (const text of ["To be answered", "To be stopped"]) {
    const { id } = await conversations.create({ workspace: app.workspace, message: { text } });
    host.answer(id, (await cardOf(id)).id, { choice: "once" });
    await cardOf(id);
    ids.push(id);
  }
  const [answered, stopped] = ids;
  const card = await cardOf(answered);
  expect(processesUsing(app.root)).not.toEqual([]);

  vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + 60_000, shouldAdvanceTime: true });
  await Promise.all(ids.map((id) => conversations.idle(id)));
  await waitFor("the sandboxes to end", () => processesUsing(app.root).length === 0);
  expect(conversations.snapshot(answered)).toMatchObject({ approvals: [card], conversation: { status: "running" } });

  await conversations.stop(stopped);
  expect(conversations.snapshot(stopped)).toMatchObject({ approvals: [], runs: [{ outcome: "stopped" }] });

  host.answer(answered, card.id, { choice: "once" });
  await waitFor("the end", () => conversations.get(answered).state.lastOutcome);
  expect(conversations.snapshot(answered).runs).toMatchObject([{ outcome: "finished", changes: { total: 1 } }]);
  expect(app.read("log.txt")).toBe("first\nfirst\nsecond\n");
});
