import { isTouchScreen } from "./keys.ts";

/** Focuses the element if what had the focus has just left the page. */
export function adoptLostFocus(element: HTMLElement | null): void {
  if (document.activeElement === document.body) element?.focus({ preventScroll: true });
}

export function isTyping(): boolean {
  const active = document.activeElement;
  return (active instanceof HTMLTextAreaElement || active instanceof HTMLInputElement) && active.value !== "";
}

/** The ref of a card that goes once it is answered. If it had the focus, that moves to the next card or the message field. */
export function passFocusOn(card: HTMLElement | null): () => void {
  // A button that is disabled while its request is under way loses the focus to nothing.
  let hadFocus = false;
  const note = ({ target }: Event): void => {
    hadFocus = card?.contains(target as Node) ?? false;
  };
  document.addEventListener("focusin", note);
  hadFocus = card?.contains(document.activeElement) ?? false;

  return () => {
    document.removeEventListener("focusin", note);
    const places = ["[data-approval]", ...(isTouchScreen() ? [] : ["[data-composer]"]), "main"];
    const findNext = (): HTMLElement | null =>
      places.map((place) => document.querySelector<HTMLElement>(place)).find(Boolean) ?? null;
    if (hadFocus) queueMicrotask(() => adoptLostFocus(findNext()));
  };
}

/** The ref of a card that waits for the person. On a short screen, what is under the conversation scrolls. */
export function presentCard(card: HTMLElement | null): () => void {
  const frame = requestAnimationFrame(() => {
    if (card?.closest("[data-dock]") && !isTyping()) card.scrollIntoView({ block: "nearest" });
  });
  const release = passFocusOn(card);

  return () => {
    cancelAnimationFrame(frame);
    release();
  };
}
