import { diffArrays } from "diff";
import { counted, Mistake } from "../files.ts";
import type { OfficePackage, Part } from "./package.ts";
import {
  applySplices,
  child,
  descendants,
  type Element,
  escapeXml,
  isTrue,
  replacing,
  type Splice,
  sourceOf,
  tag,
} from "./xml.ts";

/** The parts that hold words which a reader sees. Comments are somebody's own words, and are left alone. */
const WITH_TEXT = ["header", "footer", "footnotes", "endnotes", "slide", "notesSlide"];
/** Words that were struck out under tracking, paragraphs in a text box, and settings. */
const NOT_OF_THE_LINE = ["del", "moveFrom", "p", "pPr", "rPr", "endParaRPr"];
/** What stands between words, and cannot be replaced. */
const MARKS: Record<string, string> = { tab: "\t", br: "\n", cr: "\n", noBreakHyphen: "-", sym: "\uFFFC" };
const INSERTIONS = ["ins", "moveTo"];
const AUTHOR = "Belay";

export interface Replacement {
  oldText: string;
  newText: string;
  all?: boolean;
  track?: boolean;
}

/** A stretch of a paragraph's text, from `offset` on. */
interface Piece {
  element: Element;
  run: Element;
  text: string;
  offset: number;
  /** The tracked insertion that holds its run. */
  insertion?: Element;
}

interface Paragraph {
  pieces: Piece[];
  text: string;
  /** It repeats another for older programs. */
  isCopy: boolean;
}

/** From `start` to `end` of a paragraph's or a piece's text. */
type Cut = Splice;

/** Replaces words in a Word file or a deck, however they are split over runs. Says what it did. */
export async function replaceText(file: OfficePackage, replacement: Replacement): Promise<string> {
  const { oldText, all } = replacement;
  if (!oldText) throw new Mistake("The old text is empty.");
  if (oldText === replacement.newText) throw new Mistake("The new text is the same as the old.");

  const main = await file.main();
  const isWord = main.root.name === "document";
  if (!isWord && main.root.name !== "presentation") throw new Mistake("For a workbook, use: belay-office set");
  if (!isWord && replacement.track) throw new Mistake("Only a Word file can track changes.");
  if (!isWord && replacement.newText.includes("\n")) throw new Mistake("In a deck, replace one line at a time.");

  const track = isWord && (replacement.track || (await tracksChanges(file, main)));
  const parts = await partsWithText(file, main);
  const nextId = track ? numberAfter(parts) : undefined;
  const places: string[] = [];
  const passed: string[] = [];

  for (const part of parts) {
    const cuts = new Map<Piece, Cut[]>();
    for (const paragraph of paragraphsOf(part.root)) {
      for (const { index } of paragraph.text.matchAll(patternOf(oldText))) {
        const [{ text, isCopy }, end] = [paragraph, index + oldText.length];
        const isWhole = !splitsWord(text, index) && !splitsWord(text, end);
        if (!isCopy) (isWhole ? places : passed).push(text.slice(Math.max(0, index - 30), end + 30));
        if (!isWhole) continue;

        for (const cut of cutsFor(index, replacement)) spread(cut, paragraph.pieces, cuts);
      }
    }
    file.change(part, nextId ? trackedSplices(part.xml, cuts, nextId) : plainSplices(cuts, isWord));
  }

  const list = (some: string[]): string =>
    some
      .slice(0, 10)
      .map((place) => `\n  …${place}…`)
      .join("");
  const note = passed.length > 0 ? `\nPassed over, as part of a longer word or number:${list(passed)}` : "";
  if (places.length === 0) {
    const advice = "Give whole, plain words of one paragraph, exactly as they stand, with no Markdown.";
    throw new Mistake(`${JSON.stringify(oldText)} is not in ${file.name}. ${advice}${note}`);
  }
  if (places.length > 1 && !all) {
    throw new Mistake(`It occurs ${places.length} times. Give more words, or add --all.${list(places)}`);
  }
  return `Replaced it in ${counted(places.length, "place")} of ${file.name}${track ? ", as a tracked change" : ""}.${note}`;
}

/** "30 days" is not in "130 days", nor "500" in "1,500". Scripts that put no space between words have no letter case. */
function splitsWord(text: string, index: number): boolean {
  const inside = /(?<=\p{Cased})\p{Cased}|(?<=\d)(?:\d|\.\d|,\d{3})|(?<=\d[.,])\d{1,3}(?!\d)/uy;
  inside.lastIndex = index;
  return inside.test(text);
}

async function tracksChanges(file: OfficePackage, main: Part): Promise<boolean> {
  const link = (await file.links(main.path)).find(({ type }) => type === "settings");
  const setting = link && child((await file.read(link.path)).root, "trackRevisions");
  return setting !== undefined && isTrue(setting.attributes[`${setting.prefix}val`] ?? "1");
}

async function partsWithText(file: OfficePackage, main: Part): Promise<Part[]> {
  const parts = new Map([[main.path, main]]);
  // The loop also visits what it adds.
  for (const part of parts.values()) {
    for (const { type, path } of await file.links(part.path)) {
      if (WITH_TEXT.includes(type) && !parts.has(path)) parts.set(path, await file.read(path));
    }
  }
  return [...parts.values()];
}

function numberAfter(parts: Part[]): () => string {
  const taken = new Set(parts.flatMap(({ xml }) => Array.from(xml.matchAll(/:id="(\d+)"/g), ([, id]) => Number(id))));
  let next = 1000;
  return () => {
    while (taken.has(next)) next++;
    return String(next++);
  };
}

function paragraphsOf(root: Element): Paragraph[] {
  const copies = new Set(descendants(root, "Fallback").flatMap((fallback) => descendants(fallback, "p")));

  return descendants(root, "p").map((paragraph) => {
    const pieces: Piece[] = [];
    let text = "";

    function visit(parent: Element, insertion?: Element): void {
      for (const element of parent.children) {
        const own = element.name === "t" ? element.text : MARKS[element.name];
        if (own) pieces.push({ element, run: parent, text: own, offset: text.length, insertion });
        else if (!NOT_OF_THE_LINE.includes(element.name))
          visit(element, INSERTIONS.includes(parent.name) ? parent : undefined);
        text += own ?? "";
      }
    }
    visit(paragraph);
    return { pieces, text, isCopy: copies.has(paragraph) };
  });
}

/** Word swaps quotes and spaces for their typographic kin as people type, and nobody can see which is there. */
const ALIKE = [" \u00A0\u202F", "'\u2018\u2019", '"\u201C\u201D'];

function patternOf(text: string): RegExp {
  const kin = (character: string): string | undefined => ALIKE.find((group) => group.includes(character));
  return new RegExp([...text].map((one) => (kin(one) ? `[${kin(one)}]` : RegExp.escape(one))).join(""), "g");
}

/** Only the words that differ are touched, so that the others keep their looks, links and comments. */
function cutsFor(index: number, { oldText, newText }: Replacement): Cut[] {
  const cuts: Cut[] = [];
  let position = index;

  for (const { added, removed, value } of diffArrays(wordsOf(oldText), wordsOf(newText))) {
    const words = value.join("");
    const end = added ? position : position + words.length;
    const last = cuts.at(-1);

    if ((added || removed) && last?.end === position)
      Object.assign(last, { end, text: last.text + (added ? words : "") });
    else if (added || removed) cuts.push({ start: position, end, text: added ? words : "" });
    position = end;
  }
  return cuts;
}

function wordsOf(text: string): string[] {
  return Array.from(new Intl.Segmenter("en", { granularity: "word" }).segment(text), ({ segment }) => segment);
}

/** Shares a cut out among the pieces under it. The first of them takes the new words, and so gives them its looks. */
function spread({ start, end, text }: Cut, pieces: Piece[], cuts: Map<Piece, Cut[]>): void {
  const endOf = (piece: Piece): number => piece.offset + piece.text.length;
  const under =
    start < end
      ? pieces.filter((piece) => piece.offset < end && endOf(piece) > start)
      : pieces
          .filter((piece) => piece.element.name === "t" && piece.offset <= start && endOf(piece) >= start)
          .slice(0, 1);
  if (under.length === 0 || under.some(({ element }) => element.name !== "t")) {
    throw new Mistake("The change crosses a tab, a line break or a symbol. Replace the words on each side apart.");
  }

  for (const [position, piece] of under.entries()) {
    const own = { start: Math.max(start - piece.offset, 0), end: Math.min(end - piece.offset, piece.text.length) };
    cuts.set(piece, [...(cuts.get(piece) ?? []), { ...own, text: position === 0 ? text : "" }]);
  }
}

function plainSplices(cuts: Map<Piece, Cut[]>, isWord: boolean): Splice[] {
  return Array.from(cuts, ([{ element, text }, own]) => {
    const words = applySplices(text, own);
    // A deck's run must have its text, if only an empty one, and takes no attributes on it.
    return replacing(element, isWord ? wordXml(element.prefix, words) : tag(element, {}, escapeXml(words)));
  });
}

/** Each run is split into what stays, what is struck out and what is put in. */
function trackedSplices(xml: string, cuts: Map<Piece, Cut[]>, nextId: () => string): Splice[] {
  const date = new Date().toISOString().replace(/\.\d+/, "");

  return Array.from(
    Map.groupBy(cuts.keys(), ({ run }) => run),
    ([run, pieces]) => {
      const { prefix } = run;
      const looks = sourceOf(xml, child(run, "rPr"));
      const asRun = (inner: string): string => inner && tag(run, run.attributes, looks + inner);
      const mark = (name: string, inner: string): string =>
        inner &&
        tag(
          { prefix, name },
          { [`${prefix}id`]: nextId(), [`${prefix}author`]: AUTHOR, [`${prefix}date`]: date },
          asRun(inner),
        );

      let done = "";
      let kept = "";
      for (const element of run.children.filter(({ name }) => name !== "rPr")) {
        const piece = pieces.find((candidate) => candidate.element === element);
        if (!piece) {
          kept += sourceOf(xml, element);
          continue;
        }

        let position = 0;
        for (const { start, end, text } of cuts.get(piece) ?? []) {
          done += asRun(kept + wordXml(prefix, piece.text.slice(position, start)));
          done += mark("del", wordXml(prefix, piece.text.slice(start, end), "delText"));
          done += outsideInsertion(piece, mark("ins", wordXml(prefix, text)), nextId);
          kept = "";
          position = end;
        }
        kept = wordXml(prefix, piece.text.slice(position));
      }
      return replacing(run, done + asRun(kept));
    },
  );
}

/** Insertions do not nest: the one that a piece lies in is ended before the new one, and begun again after it. */
function outsideInsertion({ insertion }: Piece, inner: string, nextId: () => string): string {
  if (!insertion || !inner) return inner;

  const { prefix, name, attributes } = insertion;
  const again = tag(insertion, { ...attributes, [`${prefix}id`]: nextId() }).replace(/\/>$/, ">");
  return `</${prefix}${name}>${inner}${again}`;
}

function wordXml(prefix: string, words: string, name = "t"): string {
  const pieces = words.split(/([\t\n])/).filter(Boolean);
  return pieces
    .map((piece) => {
      if (piece === "\t" || piece === "\n") return tag({ prefix, name: piece === "\t" ? "tab" : "br" }, {});
      return tag({ prefix, name }, { "xml:space": "preserve" }, escapeXml(piece));
    })
    .join("");
}
