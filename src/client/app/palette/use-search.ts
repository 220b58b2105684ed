import { useEffect, useState } from "react";
import type { Failure } from "../../../protocol/failure.ts";
import type { MessageHit } from "../../../protocol/library.ts";
import { call, failureOf } from "../../state/connection/api.ts";

const TYPING_PAUSE_MS = 120;

interface Found {
  text: string;
  hits: MessageHit[];
  hasMore: boolean;
  failure?: Failure;
}

export interface Search extends Found {
  busy: boolean;
  loadMore(): void;
}

/** Hits of an earlier text are never returned, so Enter cannot open one. */
export function useSearch(text: string): Search {
  const [found, setFound] = useState<Found>({ text: "", hits: [], hasMore: false });
  const [page, setPage] = useState<{ text: string; before?: number }>({ text });
  if (page.text !== text) setPage({ text });

  useEffect(() => {
    if (!page.text) return;

    let current = true;
    const timer = setTimeout(async () => {
      const earlier = (last: Found): MessageHit[] => (page.before === undefined ? [] : last.hits);
      try {
        const { messages, hasMore } = await call("search", { query: page });
        if (current) setFound((last) => ({ text: page.text, hits: [...earlier(last), ...messages], hasMore }));
      } catch (error) {
        const failure = failureOf(error);
        if (current) setFound((last) => ({ text: page.text, hits: earlier(last), hasMore: false, failure }));
      }
    }, TYPING_PAUSE_MS);

    return () => {
      current = false;
      clearTimeout(timer);
    };
  }, [page]);

  const loadMore = (): void => setPage({ text, before: found.hits.at(-1)?.seq });
  return found.text === text
    ? { ...found, busy: false, loadMore }
    : { text, hits: [], hasMore: false, busy: text !== "", loadMore };
}
