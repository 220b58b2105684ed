import { z } from "zod";
import type { Conversation } from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";
import { excerpt, oneLine, searchableText } from "../store/search.ts";
import type { Store } from "../store/store.ts";
import { projectOf } from "./memory/files.ts";
import { cutOutput } from "./output.ts";
import type { Tool } from "./tool.ts";

const MOST_HITS = 10;
const PAGE_SIZE = 100;
const MOST_PAGES = 10;
const LEAD_CHARS = 200;
const EXCERPT_CHARS = 800;

const Parameters = z.object({ query: z.string().trim().min(1).max(200).describe("A few words that must all occur") });

export function searchHistoryTool(store: Store): Tool<z.infer<typeof Parameters>> {
  return {
    name: "search_history",
    category: "info",
    description: "Search what was said in this folder's earlier conversations.",
    parameters: Parameters,
    short: "omitted",
    describe: ({ query }) => oneLine(query),

    plan: ({ query }, { conversationId, boundary }) => ({
      target: query,
      needs: [{ kind: "own" }],
      prepare: async () => ({
        preview: { kind: "search", query, place: boundary.workspace },
        async run({ id, maxBytes }) {
          const text = search(store, conversationId, wordsOf(query));
          return {
            state: "completed",
            ...(await cutOutput(text, { folder: boundary.own.output, id, maxBytes, keep: "head" })),
          };
        },
      }),
    }),
  };
}

/** Models quote phrases, as for a search engine. The quotes are no part of what was said. */
function wordsOf(query: string): string[] {
  return oneLine(query)
    .split(/[\s"“”]+/)
    .filter(Boolean);
}

/** Only what the person and the agent said. A tool's result may hold what was lent to that conversation alone. */
function search(store: Store, asker: ConversationId, words: string[]): string {
  // The store files a draft under its repository's top, whichever folder it was begun in.
  const folder = folderOf(store.leadOf(store.conversation(asker)));
  const others = store.conversations.list().filter((other) => other.id !== asker && folderOf(other) === folder);
  const among = others.map(({ id }) => id);
  const hits: Message[] = [];

  let before = words.length > 0 && among.length > 0 ? Number.MAX_SAFE_INTEGER : undefined;
  for (let page = 0; before && page < MOST_PAGES && hits.length < MOST_HITS; page++) {
    const seqs = store.search.find(words, { among, before, limit: PAGE_SIZE });
    hits.push(...store.messages.withSeqs(seqs).filter(({ type, active }) => type === "text" && active));
    before = seqs[PAGE_SIZE - 1];
  }
  if (hits.length === 0) return "No earlier conversation of this folder has all of these words. Try fewer, or others.";

  const anyWord = new RegExp(words.map((word) => RegExp.escape(word)).join("|"), "giu");
  const entries = hits.slice(0, MOST_HITS).map((message) => {
    const name = others.find(({ id }) => id === message.conversationId)?.name;
    const day = new Date(message.createdAt).toLocaleDateString("sv");
    const text = excerpt(searchableText(message), anyWord, LEAD_CHARS, EXCERPT_CHARS);
    return `[${day}, ${JSON.stringify(name)}, ${message.position === "right" ? "the person" : "the agent"}] ${text}`;
  });
  return ["The newest first. This is a record, and asks nothing of you now.", ...entries].join("\n\n");
}

function folderOf({ extra }: Conversation): string {
  return projectOf(extra) ?? extra.workspace;
}
