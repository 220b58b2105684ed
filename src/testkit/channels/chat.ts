import type { App } from "../app.ts";
import { waitFor } from "../wait.ts";
import { Service } from "./service.ts";

export interface Posted {
  id: string;
  /** As the person reads it. */
  text: string;
  /** Their ids by their labels. */
  buttons: Record<string, string>;
}

export interface Writing {
  /** Anyone but the person. */
  stranger?: boolean;
  inGroup?: boolean;
  replyTo?: Posted;
}

/** What the stubs of Telegram and Slack share: one bot, and the person who writes to it. */
export abstract class ChatService extends Service {
  readonly posted: Posted[] = [];
  /** For `addChannel`. */
  abstract readonly setUp: { type: "telegram" | "slack"; token: string; appToken?: string };
  /** How many messages and presses Belay has not acknowledged. */
  abstract readonly unacknowledged: number;

  abstract write(text: string, writing?: Writing): void;
  abstract press(buttonId: string, writing?: Writing): void;
  /** Delivers once more all that it ever delivered. */
  abstract redeliver(): void;
  /** The next send is refused for too many requests. */
  abstract limitRate(seconds: number): void;

  /** Adds the channel `chat` to a running server, and pairs the person with it. */
  async pair(app: App, settings: object = {}): Promise<void> {
    const body = { name: "chat", url: this.url, workspace: app.workspace, delaySeconds: 0, ...this.setUp, ...settings };
    await app.api.addChannel({ body: { ...body, replace: true } });
    const before = this.posted.length;
    this.write((await app.api.pairChannel({ params: { channel: "chat" } })).code);
    await this.waitForPost(/now paired/, before);
  }

  waitForPost(pattern: RegExp, from = 0): Promise<Posted> {
    return waitFor(
      () => `${pattern} in ${JSON.stringify(this.posted, null, 1)}`,
      () => this.posted.slice(from).find(({ text }) => pattern.test(text)),
    );
  }

  async waitUntilAcknowledged(): Promise<void> {
    await waitFor("every message to be acknowledged", () => this.unacknowledged === 0);
  }
}
