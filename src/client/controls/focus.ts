import { isTouchScreen } from "./keys.ts";

/** What holds the focus only because the control that had it is gone or disabled. */
let standIn: HTMLElement | undefined;

function isFocusLost(): boolean {
  return document.activeElement === document.body || document.activeElement === standIn;
}

/** Focuses the element if what had the focus has just left the page. */
export function adoptLostFocus(element: HTMLElement | null): void {
  if (isFocusLost()) element?.focus({ preventScroll: true });
}

export function isDialogOpen(): boolean {
  return document.querySelector("[data-modal]") !== null;
}

export function isTyping(): boolean {
  const active = document.activeElement;
  return (active instanceof HTMLTextAreaElement || active instanceof HTMLInputElement) && active.value !== "";
}

/**
 * Keeps the keyboard's place under `root`. A control gets the focus back after a dialog or a time of being disabled,
 * and one that leaves the page hands it to what is nearest. Dialogs and menus lie outside the root.
 */
export function keepFocus(root: HTMLElement): void {
  // Noted beforehand, since an element that was removed no longer knows where it was.
  let places: HTMLElement[] = [];
  let dialog: HTMLElement | null = null;
  let isWaiting = false;

  document.addEventListener("focusin", (event) => {
    const target = event.target as HTMLElement;
    dialog = target.closest("[data-modal]");
    if (dialog) isWaiting = true;
    if (!root.contains(target) || (isWaiting && target === standIn)) return;

    if (target !== standIn) standIn = undefined;
    places = placesAround(target, root);
    isWaiting = false;
  });
  // A click on nothing drops the focus on purpose.
  root.addEventListener("pointerdown", ({ target }) => {
    if (!places[0]?.contains(target as Node)) places = [];
  });

  function recover(): void {
    if (dialog?.isConnected && document.activeElement === document.body) dialog.focus();

    const [control] = places;
    if (!control || (document.activeElement === control ? !control.matches(":disabled") : !isFocusLost())) return;
    if (isDialogOpen()) return;

    if (!control.isConnected) {
      isWaiting = false;
      handOn(places);
    } else if (control.matches(":disabled")) {
      isWaiting = true;
      holdFocus(control.parentElement);
    } else if (isWaiting) holdFocus(control);
  }

  new MutationObserver(recover).observe(document.body, {
    subtree: true,
    childList: true,
    attributeFilter: ["disabled"],
  });
}

/** The element and what holds it, from the inside out. A list's item is followed by the next one. */
function placesAround(element: HTMLElement | null, root: HTMLElement): HTMLElement[] {
  if (!element || element === root) return [];
  const next = element.matches("li") && (element.nextElementSibling as HTMLElement | null);
  return [element, ...(next ? [next] : []), ...placesAround(element.parentElement, root)];
}

function handOn(places: HTMLElement[]): void {
  const isShown = (place: HTMLElement | null): boolean => Boolean(place?.checkVisibility({ visibilityProperty: true }));
  const find = (selector: string): HTMLElement | null => document.querySelector<HTMLElement>(selector);
  const nearest = places.find(isShown) ?? null;
  const field = isTouchScreen() ? null : find("[data-composer]");

  const wasInCard = places.some((place) => place.matches("[data-approval]") && !place.isConnected);
  const wasByField = nearest?.closest("[data-dock]") || nearest?.contains(field);
  const heir = [wasInCard ? find("[data-approval]") : null, wasInCard || wasByField ? field : null].find(isShown);

  if (heir) heir.focus({ preventScroll: true });
  else holdFocus(nearest);
}

function holdFocus(element: HTMLElement | null): void {
  if (!element || element === document.activeElement) return;

  if (element.tabIndex < 0 && !element.hasAttribute("tabindex")) {
    element.tabIndex = -1;
    element.addEventListener("blur", () => element.removeAttribute("tabindex"), { once: true });
  }
  if (element.tabIndex < 0) standIn = element;
  element.focus({ preventScroll: true });
}

/** The ref of a card that waits for the person. On a short screen, what is under the conversation scrolls. */
export function presentCard(card: HTMLElement | null): () => void {
  const frame = requestAnimationFrame(() => {
    if (card?.closest("[data-dock]") && !isTyping()) card.scrollIntoView({ block: "nearest" });
  });
  return () => cancelAnimationFrame(frame);
}
