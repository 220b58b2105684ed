import type { Failure } from "../../../protocol/failure.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { Mode } from "../../../protocol/permission.ts";
import { Ability } from "../../../protocol/status.ts";
import type { Extensions } from "../../addons/extensions/extensions.ts";
import type { ExtensionSession } from "../../addons/extensions/session.ts";
import type { Home } from "../../base/home.ts";
import type { RunBroker } from "../../broker/broker.ts";
import type { Models } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Meter } from "../../run/meter.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import type { Store } from "../../store/store.ts";
import type { AgentDriver, AgentRuntime, AgentTask } from "../driver.ts";
import { Context } from "./context.ts";
import { builtinHistory } from "./history.ts";
import { AgentLoop, type LoopParts } from "./loop.ts";
import { describeSession } from "./prompt.ts";

export interface BuiltinParts {
  home: Home;
  store: Store;
  extensions: Pick<Extensions, "openSession">;
  models: Models;
  meter: Meter;
  sandbox: Sandbox;
}

/** Belay's own agent. It runs in the host, and only a conversation's extensions get a process. */
export function builtinDriver(parts: BuiltinParts): AgentDriver {
  return {
    info: { id: "builtin", name: "Belay", modes: Mode.options, abilities: Ability.options },
    chooseModel: async (ref) => (await parts.models.resolve(ref)).choice,
    open: (id) => new BuiltinRuntime(id, parts),
    history: builtinHistory(parts.store),
    async close() {},
  };
}

/** Keeps a conversation's context and its extensions from one run to the next. */
class BuiltinRuntime implements AgentRuntime {
  readonly #parts: BuiltinParts;
  readonly #context: Context;
  readonly #extensions: ExtensionSession;

  constructor(id: ConversationId, parts: BuiltinParts) {
    this.#parts = parts;
    this.#context = new Context(parts.store, id);
    this.#extensions = parts.extensions.openSession(parts.store, id);
  }

  get usable(): boolean {
    return this.#extensions.usable;
  }

  async run(run: RunHandle, task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    try {
      return await this.#perform(task, broker);
    } catch (error) {
      if (run.ending) return undefined;
      throw error;
    }
  }

  close(): void {
    this.#extensions.close();
  }

  async #perform(task: AgentTask, broker: RunBroker): Promise<Failure | undefined> {
    const { store, models, meter, sandbox } = this.#parts;
    const describe = async (): ReturnType<LoopParts["describe"]> => {
      const choice = broker.run.conversation().extra.model;
      const model = await models.resolve(`${choice.id}/${choice.useModel}`, { signal: broker.run.signal });
      return { model, setup: await describeSession(this.#parts, broker, model) };
    };
    const { model, setup } = await describe();

    const context = this.#context;
    let failure: Failure | undefined;

    await this.#extensions.withHooks({ broker, meter, models, model }, setup, async (hooks) => {
      context.invalidate();
      const loop = new AgentLoop({ store, meter, sandbox, broker, context, model, setup, hooks, describe });

      await (hooks ? hooks.during(loop, () => loop.perform(task)) : loop.perform(task));
      failure = loop.failure;
    });
    return failure;
  }
}
