import type { KeyboardEvent } from "react";

/** Safari ends a composition before it reports the Enter that confirmed it, and marks that key with this code. */
const IME_KEY_CODE = 229;

/** Such a key belongs to the input method. */
export function isComposing(event: KeyboardEvent): boolean {
  return event.nativeEvent.isComposing || event.keyCode === IME_KEY_CODE;
}

export function isSubmit(event: KeyboardEvent): boolean {
  const forced = event.ctrlKey || event.metaKey;
  return event.key === "Enter" && !event.shiftKey && !isComposing(event) && (forced || !isTouchScreen());
}

/** An on-screen keyboard has no Shift+Enter, and covers half the page. */
export function isTouchScreen(): boolean {
  return matchMedia("(pointer: coarse)").matches;
}
