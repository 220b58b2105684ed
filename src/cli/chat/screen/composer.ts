import { type AutocompleteProvider, Editor, matchesKey, type TUI } from "@earendil-works/pi-tui";
import { paint } from "../../terminal/output.ts";
import { prose } from "../../terminal/text.ts";
import { LIST_THEME } from "./panels.ts";

const [PASTE, PASTE_END] = ["\x1b[200~", "\x1b[201~"];
/** The library's editor turns a tab into spaces, which would spoil a pasted Makefile or table. */
const TAB_SIGN = "␉";
/** The editor lays out all of its text at every key, so more than this is only ever held as the mark of a paste. */
const MAX_UNFOLDED_CHARS = 20_000;

/** The message that the person is writing. */
export class Composer {
  onSend: (text: string, steers: boolean) => void = () => {};
  placeholder = "";
  /** How many of the lines last drawn are the menu of completions. */
  menuRows = 0;
  readonly #display: TUI;
  readonly #editor: Editor;
  #holdsEnter = false;
  #steers = false;

  constructor(display: TUI) {
    this.#display = display;
    const theme = { borderColor: (text: string) => paint("dim", text), selectList: LIST_THEME };
    this.#editor = new Editor(display, theme, { paddingX: 2, autocompleteMaxVisible: 8 });
    this.#editor.onSubmit = (text) => {
      this.remember([text]);
      this.onSend(text.replaceAll(TAB_SIGN, "\t"), this.#steers);
    };
  }

  get isEmpty(): boolean {
    return this.#editor.getText() === "";
  }

  get isCompleting(): boolean {
    return this.#editor.isShowingAutocomplete();
  }

  get text(): string {
    return this.#editor.getExpandedText().replaceAll(TAB_SIGN, "\t");
  }

  set text(text: string) {
    const folds = text.length > MAX_UNFOLDED_CHARS;
    this.#editor.setText(folds ? "" : forEditor(text));
    if (folds) this.#editor.handleInput(PASTE + forEditor(text) + PASTE_END);
    this.#display.requestRender();
  }

  /** Up brings it back. */
  clear(): void {
    this.remember([this.text]);
    this.text = "";
  }

  /** The oldest first. */
  remember(texts: string[]): void {
    for (const text of texts) if (text.length <= MAX_UNFOLDED_CHARS) this.#editor.addToHistory(forEditor(text));
  }

  completeWith(provider: AutocompleteProvider): void {
    this.#editor.setAutocompleteProvider(provider);
  }

  /** Lines that arrive together, as from a terminal that does not mark a paste, are one message. */
  press(key: string): void {
    if (this.#holdsEnter) this.#editor.handleInput("\n");
    this.#holdsEnter = false;

    this.#steers = matchesKey(key, "ctrl+enter");
    if (this.#steers) this.#editor.handleInput("\r");
    else if (key === "\r") {
      this.#holdsEnter = true;
      process.nextTick(() => {
        if (this.#holdsEnter) this.#editor.handleInput(key);
        this.#holdsEnter = false;
      });
    } else this.#editor.handleInput(key.startsWith(PASTE) ? key.replaceAll("\t", TAB_SIGN) : key);
  }

  draw(width: number, hasKeyboard: boolean): string[] {
    this.#editor.focused = hasKeyboard;
    const [top = "", first = "", ...rest] = this.#editor.render(width);
    this.menuRows = rest.length - 1 - rest.findLastIndex((line) => line.includes("───"));

    const sign = paint(hasKeyboard ? "cyan" : "dim", "›");
    const hint = this.isEmpty && hasKeyboard ? paint("dim", this.placeholder) : "";
    // The cursor of an empty editor stands on a space, which the hint takes.
    const line = first.slice(1).trimEnd();
    return [top, sign + (hint ? line.slice(0, line.indexOf("\x07") + 1) + hint : line), ...rest];
  }
}

function forEditor(text: string): string {
  return prose(text).replaceAll("\t", TAB_SIGN);
}
