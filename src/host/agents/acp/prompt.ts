import { basename } from "node:path";
import { pathToFileURL } from "node:url";
import type { ContentBlock } from "@agentclientprotocol/sdk";
import type { RunHandle } from "../../run/handle.ts";
import type { Store } from "../../store/store.ts";
import { withImages } from "../builtin/images.ts";
import type { AgentTask } from "../driver.ts";
import { nextPrompt, ownHistory } from "../own-history.ts";

interface Abilities {
  images: boolean;
  commands: { name: string }[];
}

/** A task as the agent gets it, with all that it has not heard yet. Call `delivered` once it has been sent. */
export async function composePrompt(
  store: Store,
  { conversationId }: RunHandle,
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
export function passInstructions(store: Store, scope: RunHandle, instructions: string[]): void {
  const { assistant } = scope.conversation().extra;
  const text = [assistant?.instructions, ...instructions].filter(Boolean).join("\n\n");
  if (text) ownHistory(store).tell(scope.conversationId, text);
}

/** For a prompt that the agent turned away unread. */
export function sendAgainLater(store: Store, { conversationId }: RunHandle, [first]: ContentBlock[]): void {
  if (first?.type === "text") ownHistory(store).tell(conversationId, `This did not reach you:\n${first.text}`);
}
