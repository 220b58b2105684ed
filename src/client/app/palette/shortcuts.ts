import { flushSync } from "react-dom";
import { isDialogOpen } from "../../controls/focus.ts";
import { useHost } from "../../state/host.ts";
import { conversationPath, goTo, showOverlay, useOverlay } from "../../state/navigation.ts";
import { showPanel, uncoverConversation, usePanel } from "../../state/panel.ts";
import { toggleSidebar } from "../../state/sidebar.ts";
import { isPressed } from "./keys.tsx";

/** Each has its text under `palette.shortcut`. None answers an approval. */
export const SHORTCUTS = {
  palette: { keys: "Mod+K", run: () => showOverlay({ kind: "palette" }) },
  new: { keys: "Mod+Shift+O", run: () => goTo("/") },
  previous: { keys: "Alt+ArrowUp", run: () => stepThroughList(-1) },
  next: { keys: "Alt+ArrowDown", run: () => stepThroughList(1) },
  approval: { keys: "Mod+J", run: goToApproval },
  message: { keys: "Shift+Escape", run: goToMessage },
  sidebar: { keys: "Mod+B", run: toggleSidebar },
  panel: { keys: "Mod+.", run: () => showPanel(usePanel.getState() ? null : "files") },
  help: { keys: "Mod+/", run: () => showOverlay({ kind: "shortcuts" }) },
};

export type ShortcutName = keyof typeof SHORTCUTS;

export function runShortcut(event: KeyboardEvent): void {
  // Filling in a form, a browser sends events that have no key.
  if (event.isComposing || event.defaultPrevented || !event.key) return;

  const shortcut = Object.values(SHORTCUTS).find(({ keys }) => isPressed(keys, event));
  // In text, Alt and an arrow move the caret.
  const editing = event.altKey && event.target instanceof HTMLTextAreaElement && event.target.value !== "";
  if (!shortcut || editing) return;
  event.preventDefault();

  // An open dialog keeps the keyboard, and what was typed into it.
  if (useOverlay.getState()?.kind === "palette" && shortcut === SHORTCUTS.palette) showOverlay(null);
  else if (!isDialogOpen()) shortcut.run();
}

/** Follows the list as it is drawn. */
function stepThroughList(step: 1 | -1): void {
  const links = [...document.querySelectorAll<HTMLAnchorElement>("[data-conversations] a")];
  const current = links.findIndex((link) => link.ariaCurrent);
  links[current < 0 ? 0 : current + step]?.click();
}

function goToMessage(): void {
  flushSync(uncoverConversation);
  document.querySelector<HTMLElement>("[data-composer]")?.focus();
}

/** Focuses the card and not a button, so that no stray key answers it. */
function goToApproval(): void {
  const card = document.querySelector<HTMLElement>("[data-approval]");
  const waiting = useHost.getState().conversations?.find(({ state }) => state.waiting > 0);

  if (card) {
    flushSync(uncoverConversation);
    card.focus();
  } else if (waiting) goTo(conversationPath(waiting));
}
