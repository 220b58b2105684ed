import { useEffect, useEffectEvent, useState } from "react";
import { create } from "zustand";
import { persist } from "zustand/middleware";
import type { Mode } from "../../protocol/permission.ts";
import { randomId } from "../connection/identity.ts";

export type Theme = "system" | "light" | "dark";

/** The theme, and the home page's last choices. */
interface Preferences {
  theme: Theme;
  agent?: string;
  model?: string;
  mode?: Mode;
  workspace?: string;
}

export const usePreferences = create<Preferences>()(
  persist((): Preferences => ({ theme: "system" }), { name: "belay.preferences" }),
);

/** The id changes with the text, so sending the same draft twice has the effect of once. */
export interface Draft {
  id: string;
  text: string;
}

interface DraftHandle {
  draft: Draft;
  setText(text: string): void;
  /** Keeps the draft if the person has typed on since `sent` left. */
  clear(sent: Draft): void;
}

const useOffer = create<{ place?: string; text: string }>(() => ({ text: "" }));

/** Puts text into a message field, unless the person has typed there. Empty text takes the last offer back. */
export function offerDraft(place: string, text: string): void {
  useOffer.setState({ place, text });
}

/** `place` must not change while the component is mounted. */
export function useDraft(place: string): DraftHandle {
  const [draft, setDraft] = useState(() => readDraft(place));

  function setText(text: string): void {
    const next = { id: randomId(), text };
    setDraft(next);
    forgetDraft(place);
    try {
      if (text) localStorage.setItem(draftKey(place), JSON.stringify(next));
    } catch {
      // The browser's storage is full. The draft is still on screen and can be sent.
    }
  }

  function clear(sent: Draft): void {
    if (readDraft(place).id === sent.id) forgetDraft(place);
    setDraft((current) => (current.id === sent.id ? emptyDraft() : current));
  }

  const takeOffer = useEffectEvent((text: string, offeredBefore: string) => {
    if (draft.text === "" || draft.text === offeredBefore) setText(text);
  });
  useEffect(
    () => useOffer.subscribe((offer, last) => offer.place === place && takeOffer(offer.text, last.text)),
    [place],
  );

  return { draft, setText, clear };
}

export function forgetDraft(place: string): void {
  localStorage.removeItem(draftKey(place));
}

function readDraft(place: string): Draft {
  const stored = localStorage.getItem(draftKey(place));
  return stored ? JSON.parse(stored) : emptyDraft();
}

function emptyDraft(): Draft {
  return { id: randomId(), text: "" };
}

function draftKey(place: string): string {
  return `belay.draft.${place}`;
}
