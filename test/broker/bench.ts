import { onTestFinished } from "vitest";
import { openSettings } from "../../src/host/base/config/settings.ts";
import { openHome } from "../../src/host/base/home.ts";
import { TurnSecrets } from "../../src/host/base/turn-secrets.ts";
import { Batch } from "../../src/host/broker/batch.ts";
import { Broker } from "../../src/host/broker/broker.ts";
import { RunHandle } from "../../src/host/run/handle.ts";
import { Meter } from "../../src/host/run/meter.ts";
import { Waits } from "../../src/host/run/waits.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";
import { readTool } from "../../src/host/tools/files/read.ts";
import { writeTool } from "../../src/host/tools/files/write.ts";
import { cleanEnvironment } from "../../src/testkit/folders.ts";
import { log } from "../store/home.ts";

/** A run with a broker and no agent. `duringCheckpoint` happens as each checkpoint begins. */
export function openRun(place, { mode = "yolo", attended = false, tools = [], duringCheckpoint = (_run) => {} } = {}) {
  const home = openHome(cleanEnvironment(place));
  const settings = openSettings(home);
  const store = new Store(openDatabase(home), log);
  onTestFinished(() => store.close());

  const changeSet = place.newSet();
  const { conversationId } = changeSet;
  const extra = { workspace: place.workspace, sessionMode: mode, model: { useModel: "m1" } };
  store.append({ conversationId }, { type: "conversation.created", name: "Test", agent: "builtin", extra });
  const run = new RunHandle(store, { conversationId, runId: changeSet.id, turn: 1 }, "reply");

  function beforeCall(...args) {
    duringCheckpoint(run);
    return place.engine.beforeCall(...args);
  }
  run.rights = { attended };
  const waits = new Waits(store, settings, new TurnSecrets(home));
  const broker = new Broker({
    ...{ home, store, settings, waits, log },
    meter: new Meter(store, undefined, settings),
    checkpoints: {
      beforeCall,
      ofDraft: (id) => place.engine.ofDraft(id),
      uncopied: (...args) => place.engine.uncopied(...args),
    },
    tools: [readTool, writeTool, ...tools],
  }).forRun(run);

  function batch(calls, source = {}) {
    const requests = calls.map((call, index) => ({ id: `call${index}`, ...call }));
    return new Batch(broker, requests, { msgId: "reply", ...source });
  }
  return { store, run, waits, changeSet, batch };
}
