import { isKeyRelease, type KeyId, matchesKey } from "@earendil-works/pi-tui";
import { paint, type Style } from "../../terminal/output.ts";
import { prose } from "../../terminal/text.ts";
import { Composer } from "./composer.ts";
import { Display, type Frame } from "./display.ts";
import type { Ask, Panel } from "./panels.ts";
import { hang } from "./rows.ts";

/** How long the keyboard must have been still, with a card on the screen, before a key can answer it. */
const QUIET_MS = 400;
const NEVER_A_CARDS: KeyId[] = ["ctrl+z", "ctrl+o", "shift+tab"];

/** What the conversation puts on the screen, from top to bottom. The editor or a panel goes before the footer. */
export interface Scene {
  transcript(width: number): Frame;
  status(width: number): string[];
  footer(width: number): string[];
  isBusy(): boolean;
  /** A key that no panel has taken. False leaves it to the editor. */
  press(key: string): boolean;
}

interface Shown {
  panel: Panel;
  /** The person did not ask for it, and may be typing. */
  isCard: boolean;
  isPrinted?: boolean;
  /** The keyboard has been still once since it appeared. */
  wasSeen?: boolean;
  close(): void;
}

export const NO_SCENE: Scene = {
  transcript: () => ({ final: [], live: [] }),
  status: () => [],
  footer: () => [],
  isBusy: () => false,
  press: () => false,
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
  #quietTimer: NodeJS.Timeout | undefined;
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
    const shown: Shown = { panel: make(done), isCard, close: () => done() };
    if (signal?.aborted) return Promise.resolve(undefined);

    signal?.addEventListener("abort", shown.close);
    if (isCard) this.#panels.unshift(shown);
    else this.#panels.push(shown);
    this.display.requestRender();
    return promise;
  }

  /** Whether the person is in the middle of something. */
  get isInUse(): boolean {
    return !this.composer.isEmpty || this.#panels.some(({ isCard }) => !isCard);
  }

  #hasKeyboard(shown: Shown): boolean {
    if (!shown.isCard) return true;
    return shown === this.#onScreen && (this.#isCardChosen || (this.#isQuiet && this.composer.isEmpty));
  }

  #press(key: string): void {
    const shown = this.#panels.at(-1);
    const cancels = matchesKey(key, "escape") || matchesKey(key, "ctrl+c");

    if (shown && !shown.isCard && !matchesKey(key, "ctrl+z")) {
      if (cancels) shown.close();
      else shown.panel.press(key);
      return;
    }
    if (shown?.isCard && matchesKey(key, "tab") && shown.wasSeen && !this.composer.isCompleting) {
      this.#isCardChosen = !this.#isCardChosen;
      return;
    }

    const isControl = cancels || NEVER_A_CARDS.some((name) => matchesKey(key, name));
    if (shown && !isControl && this.#hasKeyboard(shown) && shown.panel.press(key)) return;
    if (shown) {
      this.#isCardChosen = false;
      this.#awaitQuiet();
    }
    if (!this.scene.press(key)) this.composer.press(key);
  }

  #awaitQuiet(): void {
    this.#isQuiet = false;
    clearTimeout(this.#quietTimer);
    // After a stall a timer comes before the keys that were typed meanwhile. This lets them be read first.
    const timer = setTimeout(() => {
      setImmediate(() => {
        if (this.#quietTimer !== timer) return;
        this.#isQuiet = true;
        if (this.#onScreen) this.#onScreen.wasSeen = true;
        this.display.requestRender();
      });
    }, QUIET_MS);
    this.#quietTimer = timer;
  }

  #draw(width: number, height: number): Frame {
    const shown = this.#panels.at(-1);
    if (shown !== this.#onScreen) {
      this.#onScreen = shown;
      this.#isCardChosen = false;
      if (shown?.isCard) this.#awaitQuiet();
    }
    if (shown?.panel.fillsScreen) return { final: [], live: shown.panel.controls(width, height), fillsScreen: true };

    const transcript = this.scene.transcript(width);
    const final = [...transcript.final, ...this.#toPrint.splice(0).flatMap((draw) => draw(width))];
    const hasKeyboard = shown !== undefined && this.#hasKeyboard(shown);
    const editor = shown?.isCard === false ? [] : this.composer.draw(width, !hasKeyboard);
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
    const note = this.#hasKeyboard(shown) ? "Esc stops the turn" : wait;
    const notes = shown.isCard && (note === wait || this.scene.isBusy()) ? [paint("dim", `  ${note}`)] : [];
    const controls = [...shown.panel.controls(width, room), ...(shown.isCard ? [notes[0] ?? ""] : [rule])];

    const body = shown.isPrinted ? [] : (shown.panel.body?.(width) ?? []);
    const gap = body.length > 1 ? [""] : [];
    if (!shown.isPrinted && body.length + gap.length + controls.length < room) {
      return [rule, ...body, ...gap, ...controls];
    }

    if (!shown.isPrinted) for (const line of ["", ...body]) final.push(line);
    shown.isPrinted = true;
    return [rule, paint("bold", "Read it above, then answer:"), ...controls];
  }
}
