import { hash } from "node:crypto";
import { z } from "zod";
import { BelayError } from "../../../protocol/failure.ts";
import { MemoryTarget } from "../../../protocol/memory.ts";
import { say } from "../../../protocol/phrases/say.ts";
import type { Home } from "../../base/home.ts";
import type { Store } from "../../store/store.ts";
import { type Prepared, type Tool, ToolError } from "../tool.ts";
import { changeMemory, contentAfter, entryIn, findEntries, plain, projectOf, readMemory } from "./files.ts";

const MAX_ENTRY_CHARS = 500;
const DONE = { add: "Saved.", replace: "Replaced.", remove: "Removed." };

const Parameters = z
  .object({
    action: z.enum(["add", "replace", "remove"]),
    target: MemoryTarget.describe("user: the person, in every folder. project: this folder"),
    content: z.string().trim().max(MAX_ENTRY_CHARS).optional().describe("One sentence"),
    old_text: z.string().trim().max(10_000).optional().describe("Part of the entry to replace or remove"),
  })
  .refine(({ action, content }) => action === "remove" || content, "add and replace need content")
  .refine(({ action, old_text, content }) => action === "add" || old_text || (action === "remove" && content), {
    error: "replace and remove need old_text",
  });
type Parameters = z.infer<typeof Parameters>;

interface Edit {
  text: string;
  removed?: string;
  added?: string;
}

export function memoryTool(home: Home, store: Store): Tool<Parameters> {
  return {
    name: "memory",
    category: "mcp",
    description: "Keep a lasting preference or fact for later conversations, as when the person says to remember it.",
    parameters: Parameters,
    short: "omitted",
    describe: ({ action, target, content, old_text }) =>
      say("approvals.memoryChange", {
        action: say(`approvals.${action}`),
        target: say(`approvals.${target}`),
        text: oneLine(content || old_text),
      }),

    plan(args, { conversationId }) {
      const { target, action } = args;
      const folder = projectOf(store.conversation(conversationId).extra);
      if (target === "project" && !folder) {
        throw new ToolError("This conversation has no project folder, so only the target user can be kept.");
      }
      const place = { target, folder };

      async function prepare(): Promise<Prepared> {
        const before = readMemory(home, place);
        const { path, bytes } = before;
        const content = contentAfter(before, (text) => edit(text, args).text);
        const { removed, added } = edit(before.text, args);
        const summary = `${DONE[action]} Conversations that start from now on get this memory.`;

        /** Another conversation may have changed the file meanwhile. That is kept, unless it is the entry that was shown. */
        function editAgain(text: string): string {
          const again = edit(text, args);
          if (again.removed !== removed) throw new ToolError("That entry has just changed. Nothing was done.");
          return again.text;
        }

        return {
          preview: { kind: "memory", target, path, removed, added },
          basis: removed ?? "new",
          evidence: { path, before: bytes ? hash("sha256", bytes) : null, after: hash("sha256", content), summary },
          async run() {
            await changeMemory(home, place, editAgain).catch(refuse);
            return { state: "completed", text: summary };
          },
        };
      }
      return { target, needs: [{ kind: "memory", target }], prepare: () => prepare().catch(refuse) };
    },
  };
}

function edit(text: string, { action, content, old_text }: Parameters): Edit {
  const lines = text ? text.split("\n") : [];
  const entry = oneLine(entryIn(oneLine(content)) ?? content);
  const isEntry = (wanted: string) => (line: string) => plain(entryIn(line) ?? "") === plain(wanted);
  if (action === "add") {
    return { text: lines.some(isEntry(entry)) ? text : [...lines, `- ${entry}`].join("\n"), added: entry };
  }

  const found = findEntries(lines, old_text || entry);
  const [place = -1] = found;
  const removed = entryIn(lines[place] ?? "");
  if (!removed || !found.every((other) => isEntry(removed)(lines[other] ?? ""))) {
    const cause = removed ? `${found.length} entries hold old_text. Give more of it.` : "No entry holds old_text.";
    throw new ToolError(`${cause} This memory ${text ? `is now:\n${text.slice(0, 10_000)}` : "is empty."}`);
  }

  const added = action === "replace" ? entry : undefined;
  const kept = lines.flatMap((line, at) => (at === place && added ? `- ${added}` : found.includes(at) ? [] : line));
  return { text: kept.join("\n"), removed, added };
}

function oneLine(text = ""): string {
  return text.replace(/\s+/g, " ").trim();
}

function refuse(error: unknown): never {
  throw error instanceof BelayError ? new ToolError(error.message) : error;
}
