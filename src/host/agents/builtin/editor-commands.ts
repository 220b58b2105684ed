import { posix } from "node:path";
import { isDeepStrictEqual } from "node:util";
import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { ToolCall } from "@earendil-works/pi-ai";
import { isObject } from "../../../protocol/json.ts";

type Fields = Record<string, unknown>;

interface Meant {
  name: string;
  arguments: Fields;
  argumentsError?: string;
}

const NO_UNDO =
  "That cannot be undone from here: no edit of this file is in view, or the last one left no text to find it by. " +
  "Read the file, and put it back with edit or write.";

/** The call of Belay's that does what a `command` of Anthropic's editor does. */
export function translateEditor({ command, ...args }: Fields, history: AgentMessage[]): Meant | undefined {
  switch (command) {
    case "view":
      return { name: "read", arguments: args };
    case "create":
    case "write":
      return { name: "write", arguments: args };
    case "str_replace": {
      // That editor deletes the old text if it is given no new one.
      const deletes = Object.keys(args).sort().join() === "old_str,path";
      return { name: "edit", arguments: deletes ? { ...args, new_str: "" } : args };
    }
    case "insert": {
      const { path, insert_line: afterLine, insert_text, new_str } = args;
      const edit = { oldText: "", newText: insert_text ?? new_str, afterLine };
      return { name: "edit", arguments: { path, edits: [edit] } };
    }
    case "undo_edit": {
      const { path } = args;
      const edits = undoing(changesOf(String(path), history).at(-1));
      return { name: "edit", arguments: { path, edits }, ...(!edits && { argumentsError: NO_UNDO }) };
    }
    default:
      return undefined;
  }
}

/** The model's writes and edits of a file that succeeded and have not been undone, the oldest first. */
function changesOf(path: string, history: AgentMessage[]): ToolCall[] {
  const changes: ToolCall[] = [];
  let calls: ToolCall[] = [];

  for (const message of history) {
    if (message.role === "assistant") calls = message.content.filter((block) => block.type === "toolCall");
    if (message.role !== "toolResult" || message.isError) continue;

    const call = calls.find(({ id }) => id === message.toolCallId);
    if (!call || !["edit", "write"].includes(call.name) || !maySpell(String(call.arguments.path), path)) continue;

    const isUndo = call.name === "edit" && isDeepStrictEqual(call.arguments.edits, undoing(changes.at(-1)));
    if (isUndo) changes.pop();
    else changes.push(call);
  }
  return changes;
}

/** The same file may be named from the root and from the workspace. */
function maySpell(one: string, other: string): boolean {
  const [relative = "", absolute = ""] = [one, other].map(posix.normalize).sort((a, b) => a.length - b.length);
  return relative === absolute || (posix.isAbsolute(absolute) && absolute.endsWith(`/${relative}`));
}

/** Like any edit, these fail unless their text is still there, once. */
function undoing(call: ToolCall | undefined): Fields[] | undefined {
  const edits: unknown = call?.name === "edit" ? call.arguments.edits : undefined;
  if (!Array.isArray(edits) || !edits.every(isObject)) return undefined;
  if (edits.some(({ newText, replaceAll }) => !newText || replaceAll)) return undefined;

  return edits.map(({ oldText, newText, afterLine }) => ({
    oldText: afterLine === undefined ? newText : String(newText).replace(/\n?$/, "\n"),
    newText: oldText,
  }));
}
