/** Focuses the element if what had the focus has just left the page. */
export function adoptLostFocus(element: HTMLElement | null): void {
  if (document.activeElement === document.body) element?.focus({ preventScroll: true });
}
