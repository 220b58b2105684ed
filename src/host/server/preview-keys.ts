import { randomBytes } from "node:crypto";
import type { ConversationId } from "../../protocol/ids.ts";

const KEY_LIFE_MS = 12 * 60 * 60 * 1000;
const MAX_KEYS = 100;

/** A frame cannot send the token, and must not have it. A key lets it read one conversation's files, and no more. */
export class PreviewKeys {
  readonly #open = new Map<string, { conversationId: ConversationId; endsAt: number }>();

  open(conversationId: ConversationId): string {
    const [oldest = ""] = this.#open.keys();
    if (this.#open.size >= MAX_KEYS) this.close(oldest);

    const key = randomBytes(24).toString("base64url");
    this.#open.set(key, { conversationId, endsAt: Date.now() + KEY_LIFE_MS });
    return key;
  }

  close(key: string): void {
    this.#open.delete(key);
  }

  conversationOf(key: string): ConversationId | undefined {
    const found = this.#open.get(key);
    return found && Date.now() < found.endsAt ? found.conversationId : undefined;
  }
}
