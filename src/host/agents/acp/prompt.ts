import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { RunScope } from "../../run/scope.ts";
import { withImages } from "../builtin/images.ts";
import type { AgentTask } from "../driver.ts";
import { nextPrompt, ownHistory } from "../own-history.ts";

interface Abilities {
  images: boolean;
  commands: { name: string }[];
}

/** A task as the agent gets it, with all that it has not heard yet. Call `delivered` once it has been sent. */
export async function composePrompt(
  { store, conversationId }: RunScope,
  task: AgentTask,
  { images, commands }: Abilities,
): Promise<{ blocks: ContentBlock[]; delivered(): void }> {
  const { text, delivered } = nextPrompt(
    store,
    conversationId,
    task,
    commands.map(({ name }) => name),
  );
  if (task.kind !== "message") return { blocks: [{ type: "text", text }], delivered };

  const input = images ? await withImages(task) : undefined;
  const attachments: ContentBlock[] = [
    ...task.files.map((path) => ({
      type: "resource_link" as const,
      name: basename(path),
      uri: pathToFileURL(path).href,
    })),
    ...((input?.kind === "message" && input.images) || []),
  ];

  return { blocks: [{ type: "text", text }, ...attachments], delivered };
}

/** The protocol has no system prompt that every agent takes, so a new session's instructions go with its first message. */
export function passInstructions(scope: RunScope, ofWorkspace: string[]): void {
  const { assistant } = scope.conversation().extra;
  const text = [assistant?.instructions, ...ofWorkspace, ...scope.outfit.instructions].filter(Boolean).join("\n\n");
  if (text) ownHistory(scope.store).tell(scope.conversationId, text);
}

/** For a prompt that the agent turned away unread. */
export function sendAgainLater({ store, conversationId }: RunScope, [first]: ContentBlock[]): void {
  if (first?.type === "text") ownHistory(store).tell(conversationId, `This did not reach you:\n${first.text}`);
}
