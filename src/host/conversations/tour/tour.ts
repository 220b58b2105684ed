import { chmod, cp, readdir } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as pause } from "node:timers/promises";
import type { AssistantMessage } from "@earendil-works/pi-ai";
import { emptyReply } from "../../../protocol/reply.ts";
import { unknownModel } from "../../models/definitions.ts";
import type { ModelReply, ModelRequest, Models, ReplyListener, ResolvedModel } from "../../models/models.ts";
import { abortedReply } from "../../models/replies.ts";

export const TOUR_MODEL = "tour/scripted";

const WORD_PAUSE_MS = 14;

const SCRIPTED: ResolvedModel = {
  choice: { id: "tour", useModel: "scripted", name: "Scripted tour", baseUrl: "", platform: "tour" },
  definition: { ...unknownModel("tour", "scripted", "scripted", ""), name: "Scripted tour (no model)" },
  priced: true,
};

export async function copySample(packageRoot: string, destination: string): Promise<void> {
  await cp(join(packageRoot, "samples", "missing-port"), destination, { recursive: true });

  // An installed package may be read-only, and the copy is there to be edited.
  for (const entry of await readdir(destination, { recursive: true, withFileTypes: true })) {
    await chmod(join(entry.parentPath, entry.name), entry.isDirectory() ? 0o755 : 0o644);
  }
}

/** Adds the tour's script as a model that can be named, but is never listed and never the default. */
export function withTour(models: Models): Models {
  return {
    ...models,
    resolve: async (ref, options) => (ref === TOUR_MODEL ? SCRIPTED : models.resolve(ref, options)),
    request(request, listener) {
      const { id, useModel } = request.model.choice;
      return `${id}/${useModel}` === TOUR_MODEL ? perform(request, listener) : models.request(request, listener);
    },
  };
}

async function perform({ messages, signal }: ModelRequest, listener: ReplyListener): Promise<ModelReply> {
  const { nextMove } = await import("./script.ts");
  const move = nextMove(messages);
  const spoken = { type: "text" as const, text: "" };
  const message: AssistantMessage = { ...emptyReply(SCRIPTED.definition, "stop"), content: [spoken] };

  for (const word of move.text.split(/(?<=\s)/)) {
    if (signal.aborted) return abortedReply(message);
    spoken.text += word;
    listener.onDelta("text", 0, word);
    await pause(WORD_PAUSE_MS);
  }
  if (signal.aborted) return abortedReply(message);
  if (!move.call) return { message };

  return { message: { ...message, content: [spoken, move.call], stopReason: "toolUse" } };
}
