import { create } from "zustand";
import type { ConversationId } from "../../protocol/ids.ts";
import { randomId } from "./connection/identity.ts";

const KEY_PREFIX = "belay.review.";

/** The lines that a comment is about, as they stood when it was begun. */
export interface Anchor {
  id: string;
  path: string;
  lines: { sign: "+" | "-" | " " | ""; before?: number; after?: number; text: string }[];
}

/** A whole file, or those hunks of its patch as it stood at `fingerprint`. */
export type Tick = boolean | { hunks: number[]; fingerprint: string };

/** What the person has typed and ticked in a draft's review, and not yet sent or applied. */
export interface Notes {
  /** Changes with the content, so that sending the same comments twice has the effect of once. */
  id: string;
  anchors: Anchor[];
  /** By the anchor's id. Kept apart, so that typing does not draw the diff again. */
  texts: Record<string, string>;
  ticks: [path: string, Tick][];
}

const useAll = create<Record<string, Notes>>(() => ({}));
const loaded = new Map<string, Notes>();

// Another window reviews the same draft.
window.addEventListener("storage", ({ key }) => {
  if (!key?.startsWith(KEY_PREFIX)) return;
  const id = key.slice(KEY_PREFIX.length);
  useAll.setState({ [id]: load(id) });
});

export function useNotes<Part>(id: ConversationId, select: (notes: Notes) => Part): Part {
  return useAll(() => select(readNotes(id)));
}

export function readNotes(id: ConversationId): Notes {
  const notes = useAll.getState()[id] ?? loaded.get(id) ?? load(id);
  loaded.set(id, notes);
  return notes;
}

export function changeNotes(id: ConversationId, change: Partial<Notes>): void {
  const notes = { ...readNotes(id), id: randomId(), ...change };
  useAll.setState({ [id]: notes });

  try {
    if (notes.anchors.length + notes.ticks.length === 0) localStorage.removeItem(KEY_PREFIX + id);
    else localStorage.setItem(KEY_PREFIX + id, JSON.stringify(notes));
  } catch {
    // The browser's storage is full. The notes are still on screen, and older ones must not come back.
    localStorage.removeItem(KEY_PREFIX + id);
  }
}

export function forgetNotes(id: ConversationId): void {
  changeNotes(id, { anchors: [], texts: {}, ticks: [] });
}

function load(id: string): Notes {
  return {
    id: randomId(),
    anchors: [],
    texts: {},
    ticks: [],
    ...JSON.parse(localStorage.getItem(KEY_PREFIX + id) ?? "{}"),
  };
}
