import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import { openSettings } from "../../src/host/base/config/settings.ts";
import { openHome } from "../../src/host/base/home.ts";
import { Batch } from "../../src/host/broker/batch.ts";
import { Broker } from "../../src/host/broker/broker.ts";
import { RunHandle } from "../../src/host/run/handle.ts";
import { Meter } from "../../src/host/run/meter.ts";
import { Waits } from "../../src/host/run/waits.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import { writeTool } from "../../src/host/tools/files/write.ts";
import { cleanEnvironment } from "../../src/testkit/folders.ts";
import { openPlace } from "../checkpoints/place.ts";
import { log } from "../store/home.ts";

/** Takes one call through the broker, in YOLO and with nobody to ask. `meanwhile` happens during its checkpoint. */
async function submit(place, call, meanwhile = (_scope) => {}) {
  const home = openHome(cleanEnvironment(place));
  const settings = openSettings(home);
  const store = new Store(openDatabase(home), log);
  onTestFinished(() => store.close());

  const run = place.newSet();
  const { conversationId } = run;
  const extra = { workspace: place.workspace, sessionMode: "yolo", model: { useModel: "m1" } };
  store.append({ conversationId }, { type: "conversation.created", name: "Test", agent: "builtin", extra });
  const scope = new RunHandle(store, { conversationId, runId: run.id, turn: 1 }, "reply");

  function beforeCall(...args) {
    meanwhile(scope);
    return place.engine.beforeCall(...args);
  }
  const waits = new Waits(settings, false);
  const broker = new Broker({
    home,
    store,
    settings,
    waits,
    meter: new Meter(store, undefined, settings),
    checkpoints: { beforeCall },
    tools: [writeTool],
    log,
  });
  const { content } = await new Batch(broker.forRun(scope), [{ id: "call", ...call }], { msgId: "m" }).submit(
    0,
    call.args,
  );
  return { text: content[0].text, changes: await place.engine.endRun(run) };
}

test("a call that the mode allowed must ask if the person has left that mode during its checkpoint", async () => {
  await using place = openPlace();
  const { text } = await submit(place, { name: "write", args: { path: "a", content: "A" } }, (scope) =>
    scope.emit({ type: "conversation.changed", extra: { sessionMode: "default" } }),
  );

  expect(text).toContain("needs approval");
  expect(place.tree()).toEqual({});
});

test("what an MCP tool changes in the workspace is in the turn's changes", async () => {
  await using place = openPlace({ a: "old" });
  async function run() {
    writeFileSync(join(place.workspace, "a"), "new");
    return { state: "completed", text: "Saved" };
  }
  const tool = {
    name: "mcp__files__save",
    category: "mcp",
    parameters: z.unknown(),
    describe: () => "",
    plan: (args) => ({ target: "save", needs: [{ kind: "mcp", args }], prepare: async () => ({ run }) }),
  };

  const { changes } = await submit(place, { name: tool.name, args: {}, tool });
  expect(changes?.files).toMatchObject([{ path: "a", kind: "modified" }]);
});
