import { onTestFinished, vi } from "vitest";
import { ModelEndpoint } from "../../src/host/agents/external/endpoint.ts";
import { openLog } from "../../src/host/base/log/log.ts";
import { RunHandle } from "../../src/host/run/handle.ts";
import { Meter } from "../../src/host/run/meter.ts";
import { openDatabase } from "../../src/host/store/open.ts";
import { Store } from "../../src/host/store/store.ts";

/** A run of another agent, and a way to open the endpoint that serves it. */
export async function startRun({ home, settings, models }) {
  // Listening looks up its address too, which the stand-in for DNS would refuse.
  vi.restoreAllMocks();
  const store = new Store(openDatabase(home), openLog(home));
  const model = await models.resolve();
  const origin = { conversationId: crypto.randomUUID(), runId: crypto.randomUUID(), turn: 1 };
  store.append(origin, { type: "conversation.created", name: "", agent: "other", extra: { model: model.choice } });

  const scope = new RunHandle(store, origin, "reply");
  onTestFinished(() => store.close());

  /** Each is as after a restart of Belay. */
  async function open() {
    const endpoint = await ModelEndpoint.open({ ...origin, home, meter: new Meter(store, models, settings) });
    onTestFinished(() => endpoint.close());
    return { endpoint, run: endpoint.serve(scope, model) };
  }

  return { scope, open };
}
