import type { Message } from "../../protocol/messages.ts";

/** A person's message, as an agent gets it. The text names what is attached. */
export interface Prompt {
  text: string;
  files: string[];
}

export function promptText({
  content,
  attachedFiles,
  attachedDirs,
}: Extract<Message, { type: "text" }>["content"]): string {
  const list = (heading: string, paths: string[] = []): string[] =>
    paths.length > 0 ? [`[${heading}]\n${paths.join("\n")}`] : [];
  return [content, ...list("Attached files", attachedFiles), ...list("Attached folders", attachedDirs)].join("\n\n");
}
