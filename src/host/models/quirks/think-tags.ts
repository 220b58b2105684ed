import type { AssistantMessage } from "@earendil-works/pi-ai";
import type { ReplyListener } from "../models.ts";

const OPEN = "<think>";
const CLOSE = "</think>";

/** Turns a `<think>` section at the very start of a reply's text into thinking. Anywhere else, the tag is text. */
export class ThinkTags {
  readonly #emit: ReplyListener["onDelta"];
  #state: "undecided" | "plain" | "thinking" | "closed" | "answering";
  /** The first block of text. With a tag it becomes two, which moves the later ones along. */
  #block: number | undefined;
  /** What may yet turn out to be part of a tag. */
  #held = "";
  #thinking = "";
  #text = "";

  constructor(enabled: boolean, emit: ReplyListener["onDelta"]) {
    this.#state = enabled ? "undecided" : "plain";
    this.#emit = emit;
  }

  push(kind: "text" | "thinking", block: number, delta: string): void {
    if (kind === "text") this.#block ??= block;

    if (this.#state === "plain" || this.#block === undefined) {
      this.#emit(kind, block, delta);
    } else if (block === this.#block) {
      this.#held += delta;
      this.#advance(block);
    } else {
      if (this.#state === "undecided") this.#release(this.#block);
      this.#emit(kind, block + Number(this.#isSplit && block > this.#block), delta);
    }
  }

  /** Sends what was held back, and returns the message as it was streamed. */
  finish(message: AssistantMessage): AssistantMessage {
    if (this.#block === undefined) return message;
    this.#release(this.#block);
    if (!this.#isSplit) return message;

    const thinking = { type: "thinking", thinking: this.#thinking } as const;
    const text = { type: "text", text: this.#text } as const;
    return { ...message, content: message.content.toSpliced(this.#block, 1, thinking, text) };
  }

  get #isSplit(): boolean {
    return this.#state !== "plain" && this.#state !== "undecided";
  }

  #advance(block: number): void {
    if (this.#state === "undecided") {
      const start = this.#held.trimStart();
      if (start.startsWith(OPEN)) {
        this.#state = "thinking";
        this.#held = start.slice(OPEN.length);
      } else if (OPEN.startsWith(start)) {
        return;
      }
    }

    if (this.#state === "thinking") {
      const end = this.#held.indexOf(CLOSE);
      const bracket = this.#held.lastIndexOf("<");
      if (end < 0) {
        const mayClose = bracket >= 0 && CLOSE.startsWith(this.#held.slice(bracket));
        this.#release(block, mayClose ? bracket : undefined);
        return;
      }
      this.#release(block, end);
      this.#held = this.#held.slice(CLOSE.length);
      this.#state = "closed";
    }

    if (this.#state === "closed") {
      this.#held = this.#held.trimStart();
      if (this.#held) this.#state = "answering";
    }
    this.#release(block);
  }

  #release(block: number, length = this.#held.length): void {
    const piece = this.#held.slice(0, length);
    this.#held = this.#held.slice(length);
    if (this.#state === "undecided") this.#state = "plain";
    if (!piece) return;

    if (this.#state === "thinking") {
      this.#thinking += piece;
      this.#emit("thinking", block, piece);
    } else {
      this.#text += piece;
      this.#emit("text", block + Number(this.#isSplit), piece);
    }
  }
}
