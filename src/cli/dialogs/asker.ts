import pLimit from "p-limit";
import type { Api } from "../../protocol/api.ts";
import type { Event } from "../../protocol/events.ts";
import type { Watcher } from "../run/follow.ts";
import type { Keyboard } from "../terminal/keyboard.ts";
import { printNotice } from "../terminal/output.ts";
import type { Screen } from "../terminal/screen.ts";
import { askDialog } from "./dialog.ts";

/** Puts extensions' dialogs to the person, and takes one away when it ends by other means. */
export class DialogAsker implements Watcher {
  readonly #api: Api;
  readonly #keyboard: Keyboard;
  readonly #screen: Screen;
  #open: AbortController | undefined;
  readonly #asking = pLimit(1);

  constructor(api: Api, keyboard: Keyboard, screen: Screen) {
    this.#api = api;
    this.#keyboard = keyboard;
    this.#screen = screen;
  }

  onEvent(event: Event): void {
    if (event.type === "dialog.closed") this.#open?.abort();
    if (event.type !== "dialog.opened") return;

    const { conversationId, dialog } = event;
    this.#open = new AbortController();
    const ended = this.#open.signal;
    this.#asking(async () => {
      const answer = await this.#screen.hold(() => askDialog(this.#keyboard, dialog, ended));
      const params = { conversationId, dialogId: dialog.id };
      if (!ended.aborted) await this.#api.answerDialog({ params, body: { answer } });
    }).catch((error: Error) => printNotice(error.message));
  }

  async close(): Promise<void> {
    this.#open?.abort();
    await this.#asking(() => {});
  }
}
