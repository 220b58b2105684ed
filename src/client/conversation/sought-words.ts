import { type RefObject, useEffect } from "react";
import { create } from "zustand";
import type { MessageId } from "../../protocol/ids.ts";

const MAX_MARKS = 200;

/** The search hit that was opened last. */
export const useSought = create<{ messageId?: MessageId; text: string }>(() => ({ text: "" }));

/** Marks what was searched for in the list's current row, which shows `currentId` and comes and goes as the list scrolls. */
export function useSoughtWords(list: RefObject<HTMLElement | null>, currentId: MessageId | undefined): void {
  const text = useSought(({ messageId, text }) => (messageId === currentId ? text : ""));

  useEffect(() => {
    const element = list.current;
    if (!element || !text) return;

    const words = text.trim().split(/\s+/);
    const pattern = new RegExp(words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "giu");
    const mark = (): void => {
      const row = element.querySelector("[aria-current]");
      if (row) CSS.highlights.set("sought", new Highlight(...matchesIn(row, pattern).take(MAX_MARKS)));
    };

    const changes = new MutationObserver(mark);
    changes.observe(element, { childList: true, subtree: true });
    mark();
    return () => {
      changes.disconnect();
      CSS.highlights.delete("sought");
    };
  }, [list, text]);
}

function* matchesIn(row: Element, pattern: RegExp): Generator<StaticRange> {
  const texts = document.createTreeWalker(row, NodeFilter.SHOW_TEXT);
  for (let node = texts.nextNode(); node; node = texts.nextNode()) {
    for (const { 0: word, index } of (node.nodeValue ?? "").matchAll(pattern)) {
      const end = index + word.length;
      yield new StaticRange({ startContainer: node, startOffset: index, endContainer: node, endOffset: end });
    }
  }
}
