import { sep } from "node:path";
import type { Message } from "../../protocol/messages.ts";
import type { Line } from "../results.ts";

/** Paths read the same in every trial, wherever its copy lay. */
export function fromWorkspace(text: string, workspace: string): string {
  return text.replaceAll(workspace + sep, "").replaceAll(workspace, ".");
}

export function toTranscript(messages: Message[], workspace: string): Line[] {
  return messages.flatMap((message): Line[] => {
    if (message.type === "tool_group") {
      return message.content.map(({ name, target, description, state = "not_started", resultDisplay }) => ({
        kind: "call",
        tool: name,
        subject: fromWorkspace(target ?? description, workspace),
        state,
        text: fromWorkspace(resultDisplay, workspace),
      }));
    }

    const speaker = message.position === "right" ? "person" : "agent";
    return [
      {
        kind: message.type === "text" ? speaker : message.type,
        text: fromWorkspace(message.content.content, workspace),
      },
    ];
  });
}

/** What the agent said after the last call or message. */
export function finalReply(transcript: Line[]): string {
  const start = transcript.findLastIndex(({ kind }) => kind === "call" || kind === "person");
  return transcript
    .slice(start + 1)
    .flatMap(({ kind, text }) => (kind === "agent" ? text : []))
    .join("\n");
}
