import { child, type Element, findAll } from "../archive.ts";
import { spell } from "../numbering.ts";
import type { Span } from "../spans.ts";

const MAX_LEVELS = 10;
const COUNTING: Record<string, string> = {
  "": "none",
  a: "lowerLetter",
  A: "upperLetter",
  i: "lowerRoman",
  I: "upperRoman",
  一: "chineseCounting",
};

export type Look = Omit<Span, "text"> & { font?: string };

/** The styles of an OpenDocument file. */
export class Styles {
  readonly #styles = new Map<string, Element>();

  constructor(common?: Element) {
    for (const group of findAll(common, "styles", "automatic-styles")) this.add(group);
  }

  /** A later style replaces an earlier one of its name. */
  add({ children }: Element): void {
    for (const style of children) {
      const { name, family = style.name } = style.attributes;
      this.#styles.set(family === "outline-style" ? family : `${family} ${name}`, style);
    }
  }

  /** The style, then its parents. */
  chain(family: string, name: string | undefined): Element[] {
    const chain: Element[] = [];
    let style = name === undefined ? undefined : this.#styles.get(`${family} ${name}`);
    while (style && !chain.includes(style)) {
      chain.push(style);
      style = this.#styles.get(`${family} ${style.attributes["parent-style-name"]}`);
    }
    return chain;
  }

  property(family: string, name: string | undefined, property: string): string | undefined {
    return this.chain(family, name)
      .map((style) => child(style, `${family}-properties`)?.attributes[property])
      .find(Boolean);
  }

  /** How text in this style looks, inside text that looks like `outer`. */
  look(family: string, name: string | undefined, outer: Look): Look {
    const given = this.chain(family, name).map((style) => child(style, "text-properties")?.attributes);
    const settings: Element["attributes"] = Object.assign({}, ...given.reverse());
    const line = settings["text-line-through-style"] ?? settings["text-line-through-type"];
    const { "text-position": place, "background-color": colour, display } = settings;

    const look = { ...outer, font: settings["font-name"] ?? settings["font-family"] ?? outer.font };
    if (line) look.struck = line !== "none";
    if (colour) look.highlighted = !["transparent", "#ffffff"].includes(colour.toLowerCase());
    if (display) look.hidden = display === "none";
    if (place) {
      const rise = place.startsWith("su") ? (place.startsWith("super") ? 1 : -1) : Number.parseFloat(place);
      look.script = rise > 0 ? "sup" : rise < 0 ? "sub" : undefined;
    }
    return look;
  }

  /** Without a name, the numbering of headings. */
  list(name?: string): Element | undefined {
    return this.#styles.get(name === undefined ? "outline-style" : `list-style ${name}`);
  }
}

/** Counts one more item in `counts`, and gives its label, such as "-" or "2.1". */
export function nextLabel(design: Element | undefined, counts: number[], depth: number, start?: string): string {
  const levelAt = (at: number): Element | undefined =>
    design?.children.find(({ attributes }) => Number(attributes.level) === at + 1);
  const first = (at: number): number => Number(levelAt(at)?.attributes["start-value"] ?? 1);
  if (depth >= MAX_LEVELS) return "-";

  counts.length = depth + 1;
  counts[depth] = start ? Number(start) : (counts[depth] ?? first(depth) - 1) + 1;

  const level = levelAt(depth);
  if (!level || /bullet|image/.test(level.name)) return design?.name === "outline-style" ? "" : "-";

  const { "num-prefix": prefix = "", "num-suffix": suffix = "", "display-levels": shown = 1 } = level.attributes;
  const numbers = Array.from(counts, (count, at) =>
    spell(count ?? first(at), COUNTING[levelAt(at)?.attributes["num-format"]?.split(",")[0] ?? ""]),
  );
  return `${prefix}${numbers.slice(-Number(shown)).filter(Boolean).join(".")}${suffix}`.trim();
}
