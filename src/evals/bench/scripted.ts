import type { AssistantMessage, JsonObject } from "@earendil-works/pi-ai";
import { estimateContextTokens } from "@earendil-works/pi-ai/utils/estimate";
import { unknownModel } from "../../host/models/definitions.ts";
import type { ModelReply, ModelRequest, ReplyListener, ResolvedModel } from "../../host/models/models.ts";
import { countTokens } from "../../host/models/replies.ts";
import { emptyReply } from "../../protocol/reply.ts";
import type { Step } from "../tasks/task.ts";

export type ScriptName = "good" | "bad";

export function scriptedModel(name: ScriptName): ResolvedModel {
  return {
    choice: { id: "scripted", useModel: name, name: "Scripted run", baseUrl: "", platform: "scripted" },
    definition: unknownModel("scripted", name, "scripted", ""),
    priced: true,
  };
}

/** Only the reply is made up. Its call takes the same route as any model's. */
export async function playStep(
  { say, call, with: args }: Step = { say: "The script has ended.", with: {} },
  { model, messages }: ModelRequest,
  listener: ReplyListener,
): Promise<ModelReply> {
  const message: AssistantMessage = emptyReply(model.definition, call ? "toolUse" : "stop");
  if (say) message.content.push({ type: "text", text: say });
  if (call) {
    const id = `scripted_${messages.length}`;
    message.content.push({ type: "toolCall", id, name: call, arguments: args as JsonObject });
  }

  const estimatedInput = estimateContextTokens(messages).tokens;
  listener.onAttempt({
    ...(await countTokens(model.definition, message, estimatedInput, true)),
    route: model.choice.id,
    model: model.choice.useModel,
    cause: "first",
    estimatedInput,
    waitedMs: 0,
    durationMs: 0,
    outcome: "ok",
  });
  return { message };
}
