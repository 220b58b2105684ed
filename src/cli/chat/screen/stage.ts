import { isKeyRelease, type KeyId, matchesKey } from "@earendil-works/pi-tui";
import { paint, type Style } from "../../terminal/output.ts";
import { prose } from "../../terminal/text.ts";
import { Composer } from "./composer.ts";
import { Display, type Frame } from "./display.ts";
import type { Ask, Panel } from "./panels.ts";
import { hang } from "./rows.ts";

/** How long the keyboard must have been still, with a card on the screen, before a key can answer it. */
const QUIET_MS = 400;
/** How long an answer waits for a second key, which shows that it was the first letter of a message. */
const ALONE_MS = 300;
const CARD_WAITS = " A card waits for your answer. Esc leads to it.";
const NEVER_A_CARDS: KeyId[] = ["ctrl+z", "ctrl+o", "shift+tab"];

/** What the conversation puts on the screen, from top to bottom. The editor or a panel goes before the footer. */
interface Scene {
  transcript(width: number): Frame;
  status(width: number): string[];
  footer(width: number): string[];
  isBusy(): boolean;
  /** A key that no panel has taken. False leaves it to the editor. */
  press(key: string): boolean;
}

interface Shown {
  panel: Panel;
  /** The person did not ask for it. */
  isCard: boolean;
  /** The person may be typing a message, so it shares the keyboard with the editor. */
  isGuarded: boolean;
  isPrinted?: boolean;
  /** The keyboard has been still once since it appeared. */
  wasSeen?: boolean;
  close(): void;
}

/** While the first model is being added. */
const NO_SCENE: Scene = {
  transcript: () => ({ final: [], live: [] }),
  status: () => [],
  footer: () => [],
  isBusy: () => false,
  press: (key) => matchesKey(key, "ctrl+c") && process.emit("SIGINT", "SIGINT"),
};

/** Lays the screen out, and says who gets each key. */
export class Stage {
  readonly display = new Display((width, height) => this.#draw(width, height));
  readonly composer = new Composer(this.display);
  scene = NO_SCENE;
  /** The last one shows. */
  readonly #panels: Shown[] = [];
  #toPrint: ((width: number) => string[])[] = [];
  #onScreen: Shown | undefined;
  #isQuiet = false;
  #timer: NodeJS.Timeout | undefined;
  /** A key that answers the panel on the screen, unless another follows it. */
  #heldKey: string | undefined;
  /** Set by Tab: the card has the keyboard, although a message is half written. */
  #isCardChosen = false;
  #height = 0;

  constructor() {
    this.display.addInputListener((key) => {
      if (!isKeyRelease(key)) this.#press(key);
      return undefined;
    });
    // The library draws at once after a key that a component has had.
    this.display.setFocus({ render: () => [], invalidate() {}, handleInput() {} });
  }

  /** Prints safe lines, after what the transcript has to print. */
  print(draw: (width: number) => string[]): void {
    this.#toPrint.push(draw);
    this.display.requestRender();
  }

  say(text: string, style: Style = "dim"): void {
    this.print((width) => ["", ...hang(paint(style, prose(text).trimEnd()), width)]);
  }

  /** Resolves with nothing at Esc, and when `signal` takes the panel away. */
  ask<Answer>(make: Ask<Answer>, signal?: AbortSignal, isCard = false): Promise<Answer | undefined> {
    const { promise, resolve } = Promise.withResolvers<Answer | undefined>();
    const done = (answer?: Answer): void => {
      if (this.#panels.includes(shown)) this.#panels.splice(this.#panels.indexOf(shown), 1);
      this.display.requestRender();
      resolve(answer);
    };
    const panel = make(done);
    const isGuarded = isCard || (panel.isAnswer !== undefined && !this.composer.isEmpty);
    const shown: Shown = { panel, isCard, isGuarded, close: () => done() };
    if (signal?.aborted) return Promise.resolve(undefined);

    signal?.addEventListener("abort", shown.close);
    if (isCard) this.#panels.unshift(shown);
    else this.#panels.push(shown);
    this.display.requestRender();
    return promise;
  }

  /** Prints what is left, with a message that was not sent, and gives the terminal back. */
  close(): void {
    const unsent = this.composer.text.trim();
    if (unsent) this.print(() => ["", paint("dim", "Not sent:"), ...prose(unsent).split("\n")]);
    this.#panels.length = 0;
    try {
      this.display.renderNow();
    } finally {
      this.display.stop();
    }
  }

  /** Whether the person is in the middle of something. */
  get isInUse(): boolean {
    return !this.composer.isEmpty || this.#panels.some(({ isCard }) => !isCard);
  }

  #hasKeyboard(shown: Shown): boolean {
    if (!shown.isGuarded) return true;
    return shown === this.#onScreen && (this.#isCardChosen || (this.#isQuiet && this.composer.isEmpty));
  }

  #press(key: string): void {
    if (this.#heldKey !== undefined && matchesKey(key, "enter")) {
      this.#answer();
      return;
    }
    if (this.#heldKey !== undefined) this.#type(this.#heldKey);

    const shown = this.#panels.at(-1);
    if (!shown || matchesKey(key, "ctrl+z") || !this.#pressOn(shown, key)) this.#type(key);
  }

  /** False leaves the key to the conversation and the editor. */
  #pressOn(shown: Shown, key: string): boolean {
    const { panel, isCard, isGuarded, wasSeen } = shown;

    if (matchesKey(key, "escape") || matchesKey(key, "ctrl+c")) {
      if (!isCard) shown.close();
      return !isCard;
    }
    if (!isGuarded) {
      panel.press(key);
      return true;
    }
    if (matchesKey(key, "tab") && wasSeen && !this.composer.isCompleting) {
      this.#isCardChosen = !this.#isCardChosen;
      return true;
    }

    if (!this.#hasKeyboard(shown) || NEVER_A_CARDS.some((name) => matchesKey(key, name))) return false;
    if (this.#isCardChosen || !panel.isAnswer?.(key)) return panel.press(key);
    this.#heldKey = key;
    this.#whenStill(ALONE_MS, () => this.#answer());
    return true;
  }

  #answer(): void {
    const key = this.#heldKey;
    this.#heldKey = undefined;
    if (key !== undefined) this.#onScreen?.panel.press(key);
  }

  #type(key: string): void {
    if (this.#onScreen?.isGuarded) this.#awaitQuiet();
    if (!this.scene.press(key)) this.composer.press(key);
  }

  #awaitQuiet(): void {
    this.#isQuiet = false;
    this.#isCardChosen = false;
    this.#heldKey = undefined;
    this.#whenStill(QUIET_MS, () => {
      this.#isQuiet = true;
      if (this.#onScreen) this.#onScreen.wasSeen = true;
      this.display.requestRender();
    });
  }

  /** After a stall a timer comes before the keys that were typed meanwhile. This lets them be read first. */
  #whenStill(delayMs: number, then: () => void): void {
    clearTimeout(this.#timer);
    const timer = setTimeout(() => setImmediate(() => this.#timer === timer && then()), delayMs);
    this.#timer = timer;
  }

  #draw(width: number, height: number): Frame {
    const shown = this.#panels.at(-1);
    if (shown !== this.#onScreen) {
      this.#onScreen = shown;
      this.#heldKey = undefined;
      if (shown?.isGuarded) this.#awaitQuiet();
    }
    if (shown?.panel.fillsScreen) {
      const covered = this.#panels.some(({ isCard }) => isCard) ? [paint(["yellow", "bold"], CARD_WAITS)] : [];
      const live = [...shown.panel.controls(width, height - covered.length), ...covered];
      return { final: [], live, fillsScreen: true };
    }

    const transcript = this.scene.transcript(width);
    const final = [...transcript.final, ...this.#toPrint.splice(0).flatMap((draw) => draw(width))];
    const hasKeyboard = shown !== undefined && this.#hasKeyboard(shown);
    const editor = shown?.isGuarded === false ? [] : this.composer.draw(width, !hasKeyboard);
    const below = [...editor, ...this.scene.footer(width)];

    const room = height - below.length - 1;
    const dock = shown ? this.#drawPanel(shown, width, room, final) : this.scene.status(width);
    const bottom = ["", ...dock, ...below];
    const tailRoom = Math.max(height - bottom.length - 1, 0);
    const tail = tailRoom > 0 ? transcript.live.slice(-tailRoom).flatMap((line) => hang(line, width)) : [];
    const top = tail.slice(-tailRoom);

    // During a turn the live lines give up rows only to final ones, so that the editor does not jump about.
    const kept = this.scene.isBusy() ? Math.min(this.#height - final.length, height - 1) : 0;
    const gap = Array.from({ length: Math.max(kept - top.length - bottom.length, 0) }, () => "");
    const live = [...top, ...gap, ...bottom];
    this.#height = live.length - this.composer.menuRows;
    return { final, live };
  }

  #drawPanel(shown: Shown, width: number, room: number, final: string[]): string[] {
    const rule = paint(shown.isCard ? "yellow" : "dim", "─".repeat(width));
    const wait = this.composer.isEmpty ? "One moment…" : "Your keys go to the message below. Tab turns to this card.";
    const escapeHint = shown.isCard && this.scene.isBusy() ? "Esc stops the turn" : "";
    const note = this.#hasKeyboard(shown) ? escapeHint : wait;
    const choices = shown.panel.controls(width, room);
    const controls = [...choices, shown.isGuarded ? note && paint("dim", `  ${note}`) : rule];

    const body = shown.isPrinted ? [] : (shown.panel.body?.(width) ?? []);
    const gap = body.length > 1 ? [""] : [];
    if (!shown.isPrinted && body.length + gap.length + controls.length < room) {
      return [rule, ...body, ...gap, ...controls];
    }

    // The screen drops lines from the top, and a key's label says what the key allows.
    const cutOff = shown.panel.isAnswer && controls.length > room ? ["", ...choices] : [];
    if (!shown.isPrinted) for (const line of ["", ...body, ...cutOff]) final.push(line);
    shown.isPrinted = true;
    return [rule, paint("bold", "Read it above, then answer:"), ...controls];
  }
}
