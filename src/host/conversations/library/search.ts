import type { MessageHit, SearchQuery, SearchResult, Snippet } from "../../../protocol/library.ts";
import type { Message } from "../../../protocol/messages.ts";
import { excerpt, oneLine, searchableText } from "../../store/search.ts";
import type { Store } from "../../store/store.ts";

const PAGE_SIZE = 30;
const LEAD_CHARS = 30;
const SNIPPET_CHARS = 160;

export function search(store: Store, { text, conversationId, before, limit = PAGE_SIZE }: SearchQuery): SearchResult {
  const words = oneLine(text).split(" ").filter(Boolean);
  if (words.length === 0) return { names: [], messages: [], hasMore: false };

  // The longest first, so that a word which begins another does not cut its match short.
  const patterns = words.toSorted((one, other) => other.length - one.length).map((word) => RegExp.escape(word));
  const anyWord = new RegExp(patterns.join("|"), "giu");
  const eachWord = patterns.map((pattern) => new RegExp(pattern, "iu"));

  const page = {
    among: conversationId && [conversationId],
    before: before ?? Number.MAX_SAFE_INTEGER,
    limit: limit + 1,
  };
  const seqs = store.search.find(words, page);
  const messages = store.messages.withSeqs(seqs.slice(0, limit)).map((message) => toHit(store, message, anyWord));

  const names = (before === undefined && !conversationId ? store.conversations.names() : [])
    .filter(({ name }) => eachWord.every((word) => word.test(name.normalize())))
    .slice(0, limit)
    .map(({ id, name }) => ({ conversationId: id, snippet: mark(oneLine(name), anyWord) }));

  return { names, messages, hasMore: seqs.length > limit };
}

function toHit(store: Store, message: Message, anyWord: RegExp): MessageHit {
  const { conversationId, id: messageId, seq, active, position, type, createdAt } = message;
  const conversationName = store.conversations.get(conversationId)?.name ?? "";
  const snippet = mark(excerpt(searchableText(message), anyWord, LEAD_CHARS, SNIPPET_CHARS), anyWord);
  return { conversationId, conversationName, messageId, seq, active, position, type, createdAt, snippet };
}

function mark(text: string, anyWord: RegExp): Snippet {
  const matches = [...text.matchAll(anyWord)];
  return { text, ranges: matches.map(({ index, 0: match }) => ({ start: index, end: index + match.length })) };
}
