import { child, type Element, findAll, valueAt } from "./archive.ts";

/** The digits of the ones, tens, hundreds and thousands. */
const ROMAN = [
  ["", "I", "II", "III", "IV", "V", "VI", "VII", "VIII", "IX"],
  ["", "X", "XX", "XXX", "XL", "L", "LX", "LXX", "LXXX", "XC"],
  ["", "C", "CC", "CCC", "CD", "D", "DC", "DCC", "DCCC", "CM"],
  ["", "M", "MM", "MMM"],
];
const CHINESE_DIGITS = "〇一二三四五六七八九";
const MAX_SPELLED = 3999;

/** By paragraph style, the depth of the list level that names it. */
export function findStyleDepths(numbering: Element | undefined): Map<string | undefined, string | undefined> {
  const levels = findAll(numbering, "lvl").filter((level) => child(level, "pStyle"));
  return new Map(levels.map((level) => [valueAt(level, "pStyle"), level.attributes.ilvl]));
}

/** Counts a list's items. Call it once for each, in order, to get its label, such as "-" or "2.1". */
export function createNumbering(numbering: Element | undefined): (listId: string, depth: number) => string {
  const lists = new Map(findAll(numbering, "num").map((list) => [list.attributes.numId, list]));
  const designs = new Map(findAll(numbering, "abstractNum").map((design) => [design.attributes.abstractNumId, design]));
  // Lists of one design go on from each other, unless one says where it starts.
  const counters = new Map<Element, number[]>();
  const begun = new Set<string>();

  return (listId, depth) => {
    const list = lists.get(listId);
    const named = designs.get(valueAt(list, "abstractNumId"));
    // A design may only point to a list style, which another design defines.
    const style = valueAt(named, "numStyleLink");
    const design = style ? [...designs.values()].find((other) => valueAt(other, "styleLink") === style) : named;
    if (!design) return "";

    const override = (at: number): Element | undefined => atDepth(list, "lvlOverride", at);
    const level = (at: number): Element | undefined => child(override(at), "lvl") ?? atDepth(design, "lvl", at);
    const start = (at: number): number => Number(valueAt(level(at), "start") ?? 1);

    const counts = counters.get(design)?.slice(0, depth + 1) ?? [];
    const restart = begun.has(`${listId} ${depth}`) ? undefined : valueAt(override(depth), "startOverride");
    counts[depth] = restart ? Number(restart) : (counts[depth] ?? start(depth) - 1) + 1;
    counters.set(design, counts);
    begun.add(`${listId} ${depth}`);

    if (valueAt(level(depth), "numFmt") === "bullet") return "-";
    return (valueAt(level(depth), "lvlText") ?? "").replace(/%([1-9])/g, (_, place) => {
      const style = child(level(depth), "isLgl") ? "decimal" : valueAt(level(place - 1), "numFmt");
      return spell(counts[place - 1] ?? start(place - 1), style);
    });
  };
}

function atDepth(parent: Element | undefined, name: string, depth: number): Element | undefined {
  return findAll(parent, name).find(({ attributes }) => Number(attributes.ilvl) === depth);
}

/** A count in one of Word's styles, such as "lowerRoman". */
export function spell(count: number, style = "decimal"): string {
  if (style === "none") return "";
  if (!(count >= 1 && count <= MAX_SPELLED)) return String(count);
  if (style === "decimalZero") return String(count).padStart(2, "0");
  if (/^(chinese|japanese|taiwanese)Counting/.test(style) && count < 100) return chinese(count);

  const letters = String.fromCharCode(65 + ((count - 1) % 26)).repeat(Math.ceil(count / 26));
  const text = style.endsWith("Roman") ? roman(count) : style.endsWith("Letter") ? letters : String(count);
  return style.startsWith("lower") ? text.toLowerCase() : text;
}

function roman(count: number): string {
  return ROMAN.reduce((lower, digits, place) => digits[Math.floor(count / 10 ** place) % 10] + lower, "");
}

function chinese(count: number): string {
  const [tens, ones] = [Math.floor(count / 10), count % 10];
  return `${tens > 1 ? CHINESE_DIGITS[tens] : ""}${tens > 0 ? "十" : ""}${ones > 0 ? CHINESE_DIGITS[ones] : ""}`;
}
