import type { ConversationId } from "../../protocol/ids.ts";

interface Connection {
  windowId: string;
  showing?: ConversationId;
}

interface Watch {
  conversationId: ConversationId;
  /** The windows that have shown the wait, and of those the ones that the person has since closed. */
  shownIn: Set<string>;
  closed: Set<string>;
  startGrace(): () => void;
  cancelGrace?: () => void;
}

/**
 * Notices when the person has closed every window that showed a wait. A window keeps its id over a reload, and one
 * that only lost its connection, or moved on to another conversation, still counts as open.
 */
export class Presence {
  readonly #connections = new Set<Connection>();
  readonly #watches = new Set<Watch>();

  /** Returns the function that ends the watch. */
  watch(conversationId: ConversationId, graceSeconds: number | null, onAbandoned: () => void): () => void {
    const startGrace = (): (() => void) => startTimer(graceSeconds, onAbandoned);
    const watch: Watch = { conversationId, shownIn: new Set(), closed: new Set(), startGrace };
    this.#watches.add(watch);
    this.#review();

    return () => {
      this.#watches.delete(watch);
      watch.cancelGrace?.();
    };
  }

  open(windowId: string): AppWindow {
    const connection: Connection = { windowId };
    this.#connections.add(connection);
    this.#review();

    return {
      show: (id) => {
        connection.showing = id;
        this.#review();
      },
      leave: (how) => {
        if (!this.#connections.delete(connection) || how === "dropped") return;
        for (const watch of this.#watches) watch.closed.add(windowId);
        this.#review();
      },
    };
  }

  #review(): void {
    for (const watch of this.#watches) {
      for (const { windowId, showing } of this.#connections) {
        watch.closed.delete(windowId);
        if (showing === watch.conversationId) watch.shownIn.add(windowId);
      }

      if (watch.shownIn.size > 0 && watch.shownIn.isSubsetOf(watch.closed)) {
        watch.cancelGrace ??= watch.startGrace();
      } else {
        watch.cancelGrace?.();
        watch.cancelGrace = undefined;
      }
    }
  }
}

export interface AppWindow {
  show(id: ConversationId | undefined): void;
  /** `closed` is the person's doing; `dropped` is a lost connection. */
  leave(how: "closed" | "dropped"): void;
}

/** A longer delay would overflow Node's timer, which then fires at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** A limit of null is never reached. Returns the function that cancels the timer. */
export function startTimer(seconds: number | null, onEnd: () => void): () => void {
  const timer = seconds === null ? undefined : setTimeout(onEnd, Math.min(seconds * 1000, MAX_DELAY_MS));
  return () => clearTimeout(timer);
}
