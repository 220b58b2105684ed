import { mkdir, rm } from "node:fs/promises";
import type { Conversation, Extra, NewConversation } from "../../protocol/conversations.ts";
import { BelayError } from "../../protocol/failure.ts";
import { type ConversationId, newId } from "../../protocol/ids.ts";
import type { Broker } from "../broker/broker.ts";
import type { Checkpoints } from "../checkpoints/checkpoints.ts";
import { conversationFolders, type Home } from "../home/home.ts";
import type { Conversations } from "../host.ts";
import type { Jobs } from "../jobs/jobs.ts";
import type { Models } from "../models/models.ts";
import type { Store } from "../store/store.ts";
import { TOUR_MODEL } from "../tour/tour.ts";
import type { Runner } from "./runner.ts";
import type { Runtimes } from "./runtimes.ts";
import { UNTITLED } from "./title.ts";
import { resolveFolder } from "./workspace.ts";

interface ConversationParts {
  home: Home;
  store: Store;
  models: Models;
  broker: Broker;
  runtimes: Runtimes;
  runner: Runner;
  jobs: Jobs;
  checkpoints: Checkpoints;
}

export function createConversations(parts: ConversationParts): Conversations {
  const { home, store, models, broker, runtimes, runner, jobs, checkpoints } = parts;

  async function chooseModel(ref: string | undefined): Promise<Pick<Extra, "model" | "tour">> {
    const { choice } = await models.resolve(ref);
    return { model: choice, tour: ref === TOUR_MODEL };
  }

  async function create(input: NewConversation): Promise<Conversation> {
    const id = input.id ?? newId<ConversationId>();
    const driver = runtimes.driver(input.agent ?? "builtin");
    const picked = input.workspace === undefined ? undefined : await resolveFolder(home, input.workspace);
    const extra: Extra = {
      workspace: picked ?? conversationFolders(home, id).workspace,
      ownWorkspace: picked === undefined,
      sessionMode: input.mode ?? "default",
      network: input.network ?? false,
      ...(await chooseModel(input.model)),
    };

    if (extra.ownWorkspace) await mkdir(extra.workspace, { recursive: true });
    const name = input.name ?? UNTITLED;
    store.transaction(() => {
      if (store.conversations.get(id)) return;
      store.append({ conversationId: id }, { type: "conversation.created", name, agent: driver.info.id, extra });
    });

    if (input.message) await runner.send(id, { id, ...input.message });
    return store.conversation(id);
  }

  return {
    list: (filter) => store.conversations.list(filter),
    get: (id) => store.conversation(id),
    snapshot: (id, page) => store.snapshot(id, page),
    create,
    send: (id, message) => runner.send(id, message),
    resume: (id) => runner.resume(id),
    idle: (id) => runner.idle(id),

    async stop(id) {
      store.conversation(id);
      await runner.stop(id);
    },

    async change(id, { name, model, mode, network }) {
      const extra: Partial<Extra> = {
        ...(mode && { sessionMode: mode }),
        ...(network !== undefined && { network }),
        ...(model !== undefined && (await chooseModel(model))),
      };
      store.append({ conversationId: id }, { type: "conversation.changed", name, extra });
      return store.conversation(id);
    },

    unqueue(id, queuedId) {
      store.transaction(() => {
        if (!store.conversation(id).state.queue.some((queued) => queued.id === queuedId)) {
          throw new BelayError({ layer: "usage", code: "NOT_FOUND", message: "That message is no longer queued." });
        }
        store.append({ conversationId: id }, { type: "queue.removed", id: queuedId });
      });
    },

    async remove(id) {
      await runner.stop(id);
      await runner.exclusively(id, async () => {
        runtimes.close(id);
        broker.forget(id);
        await jobs.forget(id);
        await checkpoints.forget(id);
        // The files go first: if that fails, the conversation is still there to be deleted again.
        await rm(conversationFolders(home, id).root, { recursive: true, force: true });
        store.append({ conversationId: id }, { type: "conversation.deleted" });
      });
    },
  };
}
