import type { Conversation } from "../../src/protocol/conversations.ts";
import type { ConversationId } from "../../src/protocol/ids.ts";
import type { App } from "../../src/testkit/app.ts";
import type { LoggedRequest } from "../../src/testkit/model-server/requests.ts";
import { call, fail, type Part, type Responder, type Step } from "../../src/testkit/model-server/script.ts";

/** A script for each conversation of a team, found by the person's or the parent's first message to it. */
export function cast(scripts: Record<string, Step[]>): Responder {
  return (request) => {
    const step = scripts[roleOf(request)]?.shift() ?? fail(400, `No step is left for ${roleOf(request)}`);
    return typeof step === "function" ? step(request) : step;
  };
}

export function roleOf({ messages }: LoggedRequest): string {
  // Another agent gets its instructions in the same message, ahead of it.
  return (
    messages
      .find(({ role, text }) => role === "user" && !text.startsWith("You work in a draft"))
      ?.text.split("\n")
      .at(-1) ?? ""
  );
}

export function requestsOf(app: App, role: string): LoggedRequest[] {
  return app.model.requests.filter((request) => roleOf(request) === role);
}

/** All that a conversation's model had been sent by its last request. */
export function heardBy(app: App, role: string): string {
  return (requestsOf(app, role).at(-1)?.messages ?? []).map(({ text }) => text).join("\n");
}

/** Its prompt is its name too. */
export function task(name: string, more: Record<string, unknown> = {}): Part {
  return call("task", { description: name, prompt: name, ...more });
}

export function explore(name: string, more: Record<string, unknown> = {}): Part {
  return task(name, { subagent_type: "explorer", ...more });
}

export function taskIdIn({ toolResults }: LoggedRequest): string | undefined {
  return /task_id (\w{8})/.exec(toolResults.join("\n"))?.[1];
}

export async function teamOf(app: App, conversationId: ConversationId): Promise<Conversation[]> {
  return app.api.listSubagents({ params: { conversationId } });
}
