import {
  decodePrintableKey,
  fuzzyFilter,
  Input,
  type KeyId,
  matchesKey,
  type SelectItem,
  SelectList,
  type SelectListTheme,
  visibleWidth,
} from "@earendil-works/pi-tui";
import { paint } from "../../terminal/output.ts";
import { proseLine } from "../../terminal/text.ts";
import { beginsRow, hang } from "./rows.ts";

const LIST_ROWS = 10;

/** Something that takes the keyboard until it has an answer. */
export interface Panel {
  /** What there is to read. If it does not fit, it is printed whole above, so that nothing is judged unseen. */
  body?(width: number): string[];
  controls(width: number, height: number): string[];
  /** False leaves the key to the editor. */
  press(key: string): boolean;
  /** For a panel that one key answers: whether this is such a key. */
  isAnswer?(key: string): boolean;
  fillsScreen?: boolean;
}

/** Makes a panel, which calls `done` with its answer, or with nothing. */
export type Ask<Answer> = (done: (answer?: Answer) => void) => Panel;

export const LIST_THEME: SelectListTheme = {
  selectedPrefix: (text) => paint("cyan", text),
  selectedText: (text) => paint("cyan", text),
  description: (text) => paint("dim", text),
  scrollInfo: (text) => paint("dim", text),
  noMatch: () => paint("dim", "  Nothing matches"),
};

export interface Choice<Answer> {
  key: string;
  label: string;
  answer: Answer;
}

/** One key answers. Enter never does. All text must be safe. */
export function choose<Answer>(title: string, body: string[], choices: Choice<Answer>[]): Ask<Answer> {
  function find(data: string): Choice<Answer> | undefined {
    const typed = (decodePrintableKey(data) ?? data).normalize("NFKC").toLowerCase();
    return choices.find(({ key }) => key === typed);
  }

  return (done) => ({
    body: (width) => drawBody(title, body, width),
    controls: (width) => choices.flatMap(({ key, label }) => hang(label, width, `  ${paint(["cyan", "bold"], key)}  `)),
    isAnswer: (key) => find(key) !== undefined,
    press(key) {
      const choice = find(key);
      if (choice) done(choice.answer);
      return choice !== undefined;
    },
  });
}

export function confirm(title: string, body: string[], action: string): Ask<boolean> {
  return choose(title, body, [
    { key: "y", label: action, answer: true },
    { key: "n", label: "cancel", answer: false },
  ]);
}

interface PromptOptions {
  body?: string[];
  value?: string;
  hint?: string;
  isSecret?: boolean;
}

export function prompt(title: string, { body = [], value = "", hint, isSecret }: PromptOptions = {}): Ask<string> {
  return (done) => {
    const [input, mask] = [createInput(), createInput()];
    input.setValue(value);
    input.onSubmit = done;

    return {
      body: (width) => drawBody(title, body, width),
      controls(width) {
        mask.setValue("•".repeat(input.getValue().length));
        return [...(isSecret ? mask : input).render(width), ...(hint ? hang(paint("dim", hint), width, "  ") : [])];
      },
      press(key) {
        input.handleInput(key);
        return true;
      },
    };
  };
}

export interface Option<Answer> {
  label: string;
  detail?: string;
  answer: Answer;
  isCurrent?: boolean;
}

/** A list that typing narrows. */
export function pick<Answer>(title: string, options: Option<Answer>[], body: string[] = []): Ask<Answer> {
  const items: SelectItem[] = options.map(({ label, detail, isCurrent }, index) => ({
    value: String(index),
    label: `${proseLine(label)}${isCurrent ? " ✓" : ""}`,
    description: detail && proseLine(detail),
  }));

  return (done) => {
    const search = createInput("Type to search · ↑↓ · Enter picks · Esc closes");
    let shown = items;
    let selected = Math.max(
      options.findIndex(({ isCurrent }) => isCurrent),
      0,
    );
    let rows = LIST_ROWS;

    return {
      body: (width) => drawBody(title, body, width),
      controls(width, height) {
        rows = Math.max(Math.min(LIST_ROWS, height - 4), 1);
        const layout = { minPrimaryColumnWidth: 12, maxPrimaryColumnWidth: Math.floor(width * 0.55) };
        const list = new SelectList(shown, rows, LIST_THEME, layout);
        list.setSelectedIndex(selected);
        return [...search.render(width), ...list.render(width)];
      },
      press(key) {
        const step = stepOf(key, rows);
        if (step) selected = Math.max(Math.min(selected + step, shown.length - 1), 0);
        else if (matchesKey(key, "enter")) shown[selected] && done(options[Number(shown[selected]?.value)]?.answer);
        else {
          search.handleInput(key);
          shown = fuzzyFilter(items, search.getValue(), ({ label, description = "" }) => `${label} ${description}`);
          selected = 0;
        }
        return true;
      },
    };
  };
}

/** Lines to scroll through. From the end, it follows what is added. */
export function page(title: string, draw: (width: number) => string[], start: "top" | "end"): Ask<never> {
  return (done) => {
    let top = start === "top" ? 0 : Number.POSITIVE_INFINITY;
    let [lastTop, rows] = [0, 1];
    let lines: string[] = [];

    return {
      fillsScreen: true,
      controls(width, height) {
        lines = draw(width);
        rows = Math.max(height - 1, 1);
        lastTop = Math.max(lines.length - rows, 0);
        const first = Math.min(top, lastTop);
        const shown = Array.from({ length: rows }, (_, row) => lines[first + row] ?? "");
        const place = `${first + 1}–${Math.min(first + rows, lines.length)} of ${lines.length}`;
        const bar = ` ${title} · ${place} · ↑↓ PgUp PgDn · ←→ by call · Esc closes`;
        return [...shown, paint("inverse", bar + " ".repeat(Math.max(width - visibleWidth(bar), 0)))];
      },
      press(key) {
        if (matchesKey(key, "q") || matchesKey(key, "ctrl+o")) done();
        const first = Math.min(top, lastTop);
        let wanted = first + stepOf(matchesKey(key, "space") ? "\x1b[6~" : key, rows - 1);
        if (matchesKey(key, "left")) wanted = lines.slice(0, first).findLastIndex(beginsRow);
        if (matchesKey(key, "right")) {
          const next = lines.findIndex((line, index) => index > first && beginsRow(line));
          wanted = next < 0 ? lastTop : next;
        }
        if (matchesKey(key, "home")) top = 0;
        else top = wanted >= lastTop || matchesKey(key, "end") ? Number.POSITIVE_INFINITY : Math.max(wanted, 0);
        return true;
      },
    };
  };
}

function stepOf(key: string, pageRows: number): number {
  const steps: [KeyId, number][] = [
    ["up", -1],
    ["down", 1],
    ["pageUp", -pageRows],
    ["pageDown", pageRows],
  ];
  return steps.find(([name]) => matchesKey(key, name))?.[1] ?? 0;
}

function createInput(placeholder?: string): Input {
  const input = new Input({ prompt: "› ", placeholder, placeholderStyle: (text) => paint("dim", text) });
  input.focused = true;
  return input;
}

/** A line that is wrapped keeps its margin, so that foreign text never stands where Belay's does. */
function drawBody(title: string, body: string[], width: number): string[] {
  const margin = `  ${paint("dim", "│")} `;
  const lines = body.flatMap((line) =>
    line.startsWith(margin)
      ? hang(line.slice(margin.length), width, margin, margin)
      : hang(line, width - 2).map(indentRest),
  );
  return [...hang(paint("bold", title), width), ...lines];
}

function indentRest(line: string, index: number): string {
  return index === 0 ? line : `  ${line}`;
}
