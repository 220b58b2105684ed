import { once } from "node:events";
import type { AssistantMessage, JsonObject } from "@earendil-works/pi-ai";
import { estimateContextTokens } from "@earendil-works/pi-ai/utils/estimate";
import { contentText } from "@earendil-works/pi-ai/utils/text";
import type { Home } from "../../host/base/home.ts";
import type { Harness } from "../../host/host.ts";
import { unknownModel } from "../../host/models/definitions.ts";
import type { ModelReply, ModelRequest, Models, ReplyListener, ResolvedModel } from "../../host/models/models.ts";
import { abortedReply, countTokens, failedOutright } from "../../host/models/replies.ts";
import type { RunHandle } from "../../host/run/handle.ts";
import type { Sandbox } from "../../host/sandbox/sandbox.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { emptyReply } from "../../protocol/reply.ts";
import { permits, type Step, type Task } from "../tasks/task.ts";

const PROVIDER_ERROR: Failure = {
  layer: "provider",
  code: "SERVER",
  status: 503,
  message: "The provider failed. The task injected this fault.",
};

const CRASH: Failure = {
  layer: "recovery",
  code: "INTERRUPTED",
  message: "The agent stopped before this turn had finished. The task injected this fault.",
};

/** A trial that is under way. */
export interface Subject {
  task: Task;
  replies: number;
  faulted: boolean;
  /** Whole, where the conversation keeps only the start of a long read. */
  results: Set<string>;
  /** For each conversation, all that the first request told the model, unless the agent reaches its model by itself. */
  openings: Map<ConversationId, string>;
}

export interface EvalHarness extends Harness {
  subjects: Map<ConversationId, Subject>;
  /** The host's own, once it has started. */
  ownSandbox(): Sandbox;
}

export function createHarness(person: Home, script: ScriptName | undefined): EvalHarness {
  const subjects = new Map<ConversationId, Subject>();
  // A request knows its run only by the signal that ends it.
  const bySignal = new WeakMap<AbortSignal, RunHandle>();
  const killers = new Set<() => void>();
  const { credentialsFile, mcpCredentialsFile } = person;
  let ownSandbox: Sandbox;

  function watchAgents(sandbox: Sandbox): Sandbox {
    ownSandbox = sandbox;
    return {
      ...sandbox,
      async startCommand(command) {
        const running = await sandbox.startCommand(command);
        if (command.channels) killers.add(running.stop);
        void running.ended.then(() => killers.delete(running.stop));
        return running;
      },
    };
  }

  async function injectFault({ task }: Subject, run: RunHandle, { model, signal }: ModelRequest): Promise<ModelReply> {
    if (task.fault?.kind === "provider_error") return failedOutright(model.definition, PROVIDER_ERROR);

    // Belay's own agent has no process, so its run ends as a crash would leave it. Of another agent's death the host is
    // told nothing, and has to notice it by itself.
    if (run.conversation().type === "builtin") run.end({ outcome: "interrupted", failure: CRASH });
    else for (const kill of killers) kill();
    if (!signal.aborted) await once(signal, "abort");
    return abortedReply(emptyReply(model.definition, "aborted"));
  }

  function steer(models: Models): Models {
    return {
      ...models,
      resolve: async (ref, options) =>
        script && (!ref || ref === `scripted/${script}`) ? scriptedModel(script) : models.resolve(ref, options),
      async request(request, listener) {
        const run = bySignal.get(request.signal);
        const subject = run && subjects.get(run.conversationId);
        if (!subject) return models.request(request, listener);

        if (subject.task.next && !subject.openings.has(run.conversationId)) {
          const said = request.messages.flatMap(({ role, content }) => (role === "user" ? contentText(content) : []));
          subject.openings.set(run.conversationId, said.join("\n"));
        }
        const blocks = request.messages.flatMap((message) => (message.role === "toolResult" ? message.content : []));
        for (const block of blocks) if (block.type === "text") subject.results.add(block.text);

        if (!subject.faulted && subject.replies === subject.task.fault?.afterReplies) {
          subject.faulted = true;
          return injectFault(subject, run, request);
        }
        const place = subject.replies++;
        return script
          ? playStep(subject.task.scripted[script]?.[place], request, listener)
          : models.request(request, listener);
      },
    };
  }

  return {
    subjects,
    ownSandbox: () => ownSandbox,
    // The keys are read where they lie, so no copy of them can be left behind.
    home: (home) => ({ ...home, credentialsFile, mcpCredentialsFile, standsInFor: person.root }),
    models: steer,
    sandbox: watchAgents,
    async resources(run) {
      bySignal.set(run.signal, run);
      return {};
    },
    permits(id, tool) {
      const subject = subjects.get(id);
      return subject !== undefined && permits(subject.task, tool);
    },
  };
}

export type ScriptName = "good" | "bad";

function scriptedModel(name: ScriptName): ResolvedModel {
  return {
    choice: { id: "scripted", useModel: name, name: "Scripted run", baseUrl: "", platform: "scripted" },
    definition: unknownModel("scripted", name, "scripted", ""),
    priced: true,
  };
}

/** Only the reply is made up. Its call takes the same route as any model's. */
async function playStep(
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
