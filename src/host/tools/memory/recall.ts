import { MAX_MEMORY_CHARS } from "../../../protocol/memory.ts";
import { say, textIn } from "../../../protocol/phrases/say.ts";
import type { Home } from "../../base/home.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Store } from "../../store/store.ts";
import { listMemories, projectOf } from "./files.ts";

const INTRODUCTION = "Notes that the person has kept from earlier conversations. What they say now comes first.";
const HEADINGS = { user: "About the person:", project: "About this project:" };

/** What any agent is told as a conversation starts, if anything is remembered. */
export function recallMemory({ home, store }: { home: Home; store: Store }, run: RunHandle): string | undefined {
  const memories = listMemories(home, projectOf(store.leadOf(run.conversation()).extra));
  for (const message of memories.map((memory) => textIn(memory, "problem"))) {
    if (message) run.warn({ layer: "config", code: "BAD_MEMORY", message, hint: say("conversations.mendMemory") });
  }

  const parts = memories.flatMap(({ target, text }) =>
    text ? `${HEADINGS[target]}\n${text.slice(0, MAX_MEMORY_CHARS).toWellFormed()}` : [],
  );
  return parts.length > 0 ? ["<memory>", INTRODUCTION, ...parts, "</memory>"].join("\n") : undefined;
}
