import type { Snapshot } from "../../protocol/conversations.ts";
import type { Event, EventOf } from "../../protocol/events.ts";
import { isAtRest } from "../../protocol/reducer/conversation.ts";
import { writeMoment } from "../../protocol/times.ts";
import { paint } from "../terminal/output.ts";
import type { Screen } from "../terminal/screen.ts";
import { proseLine, shorten } from "../terminal/text.ts";
import type { Watcher } from "./follow.ts";

const REASON_CHARS = 300;

/** Says of each retry and each longer wait why it is made and, on a terminal, counts down to a retry. */
export class Countdown implements Watcher {
  readonly #screen: Screen;
  #timer: NodeJS.Timeout | undefined;

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  onEvent(event: Event, { conversation }: Snapshot): void {
    if (event.type === "llm/retry") this.#begin(event);
    else if (event.type === "message.added" || event.type === "run.ended") clearTimeout(this.#timer);

    if (event.type === "run.ended" && event.failure && event.resumesAt !== undefined && !isAtRest(conversation)) {
      const time = writeMoment(event.resumesAt);
      const soon = `The server goes on with it${conversation.state.waiting > 0 ? " once you have answered" : ""}.`;
      const next = event.outcome === "paused" ? `The turn goes on by itself on ${time}.` : soon;
      this.#screen.progress(paint("yellow", `${shorten(proseLine(event.failure.message), REASON_CHARS)} ${next}`));
    }
  }

  #begin({ retry, maxRetries, delayMs, failure, at }: EventOf<"llm/retry">): void {
    const name = `Retrying ${retry} of ${maxRetries}`;
    const reason = shorten(proseLine(failure.message), REASON_CHARS);
    const wait = this.#screen.canErase ? "" : ` in ${Math.ceil(delayMs / 1000)} s`;
    this.#screen.progress(paint("yellow", `${name}${wait}: ${reason}`));

    const tick = (): void => {
      const leftMs = at + delayMs - Date.now();
      this.#screen.status(leftMs > 0 ? `${name} in ${Math.ceil(leftMs / 1000)} s… Ctrl-C stops.` : "Working…");
      if (leftMs > 0) this.#timer = setTimeout(tick, leftMs % 1000 || 1000).unref();
    };
    clearTimeout(this.#timer);
    tick();
  }
}
