import { type Group, splitWhere } from "../spans.ts";
import { type Box, type Glyph, gapBetween, isBeside, type Phrase, type Rules, turnBox } from "./geometry.ts";
import { adjoins, extend, findPhrases, isOnLine, markStruck, writePhrase } from "./phrases.ts";
import { continues, type Line, writeTable } from "./table.ts";
import { splitTightCells } from "./tight-cells.ts";

/** Lengths, in multiples of the font's size. */
const MIN_COLUMN_WIDTH = 10;
const MAX_ROW_DISTANCE = 4;
const MAX_JUSTIFIED_GAP = 3;

/** Of a cell that wraps, in a table with no rules. */
const MAX_CELL_LINES = 12;

const MAX_KEPT_LINES = 30;

/** Kept from page to page. */
export interface LatestTable {
  /** Its first ones. */
  lines: Line[];
}

const LIST_LABEL = /^([^\p{L}\p{N}]|\(?(\d{1,2}|[a-z]|[ivx]+)[.)])$/iu;

/**
 * A PDF has no paragraphs, columns or cells, only glyphs at places. Columns of prose are told by the order of drawing.
 * Everything else is read as it stands, from top to bottom, so that a value stays beside its label.
 */
export function layOut(glyphs: Glyph[], lines: Box[], latest: LatestTable): string {
  return [...Map.groupBy(glyphs, ({ angle }) => angle)]
    .sort(([, one], [, other]) => other.length - one.length)
    .flatMap(([angle, level]) => {
      const turned = angle % 90 === 0 ? lines.map((line) => turnBox(line, angle)) : [];
      const isLevel = ({ left, right, bottom, top }: Box): boolean => right - left > top - bottom;
      const rules = { level: turned.filter(isLevel), upright: turned.filter((line) => !isLevel(line)) };

      return splitColumns(findPhrases(level, rules), rules).map((column) =>
        writeLines(splitTightCells(findLines(column, rules)), rules, latest),
      );
    })
    .join("\n\n");
}

/** Cuts where the drawing jumps up from the foot of one column of prose to the head of the next. */
function splitColumns(phrases: Phrase[], rules: Rules): Phrase[][] {
  return splitWhere(phrases, (last, next, before) => {
    if (next.baseline - last.baseline < 1.5 * next.size || wallsBeside(next, rules).length > 3) return false;

    const isRight = (phrase: Phrase): boolean => phrase.right < next.left;
    const lower = before.filter(({ baseline }) => baseline < next.baseline + next.size);
    const toRight = lower.filter(isRight).length > lower.length / 2;
    const first = lower.filter((phrase) => (toRight ? isRight(phrase) : phrase.left > next.right));
    if (first.length < 0.8 * lower.length) return false;

    // Short columns under headings of their own are the cells of a table.
    const isHeading = ({ left, baseline }: Phrase): boolean =>
      Math.abs(left - next.left) < 1 && baseline > next.baseline && left > last.right;
    if (first.length <= MAX_CELL_LINES && before.some(isHeading)) return false;

    const edge = toRight ? Math.max(...first.map(({ right }) => right)) : Math.min(...first.map(({ left }) => left));
    const foot = Math.min(...first.map(({ baseline }) => baseline)) - next.size;
    const second = phrases
      .slice(phrases.indexOf(next))
      .filter((phrase) => phrase.baseline > foot && (toRight ? phrase.left > edge : phrase.right < edge));

    const counts = [countProse(first), countProse(second)];
    return Math.min(...counts) >= 2 || Math.max(...counts) >= 6;
  });
}

/** How many lines run on into the next one below, as those of a wrapped paragraph do and a table's cells do not. */
function countProse(phrases: Phrase[]): number {
  const width = ({ left, right }: Phrase): number => right - left;
  const long = phrases.filter((phrase) => width(phrase) > MIN_COLUMN_WIDTH * phrase.size);
  const usual = long.map(width).sort((one, other) => one - other)[Math.floor(long.length * 0.75)] ?? 0;

  return phrases.filter((phrase, index) => {
    const next = phrases[index + 1];
    if (!next || usual === 0 || width(phrase) < 0.8 * usual) return false;

    const drop = (phrase.baseline - next.baseline) / phrase.size;
    return drop > 0.5 && drop < 2.5 && /^[\p{Ll}\p{Lo}]/u.test(next.glyphs[0]?.text ?? "");
  }).length;
}

/** Where upright rules cross the phrase's line. A rule that is drawn twice counts once. */
function wallsBeside(phrase: Phrase, rules: Rules): Box[] {
  const walls = rules.upright.filter((rule) => isBeside(rule, phrase)).sort((one, other) => one.left - other.left);
  return splitWhere(walls, (last, next) => next.left - last.left > phrase.size / 2).map(([wall]) => wall);
}

function findLines(phrases: Phrase[], rules: Rules): Line[] {
  const downwards = phrases.toSorted((one, other) => other.baseline - one.baseline);
  // Cells that were drawn apart may stand as close as words. Their common left edge gives them away.
  const startsColumn = (last: Phrase, next: Phrase): boolean =>
    gapBetween(last, next) > 0 &&
    next.glyphs.length > 3 &&
    phrases.filter(({ left }) => Math.abs(left - next.left) < 0.3).length > 3;

  return splitWhere(downwards, (_, next, [first]) => !isOnLine(first, next)).map((found) => {
    const walls = wallsBeside(found[0], rules);
    found.sort((one, other) => one.left - other.left);
    markStruck(found, rules);

    const isProse = walls.length < 3 && (isJustified(found) || isListItem(found));
    const groups = splitWhere(
      found,
      (last, next) => !isProse && (!adjoins(last, next, walls) || startsColumn(last, next)),
    );
    return { cells: groups.map(join), walls, baseline: found[0].baseline, size: found[0].size };
  });
}

function join([phrase, ...rest]: Group<Phrase>): Phrase {
  for (const next of rest) {
    const [first] = next.glyphs;
    if (first) first.afterSpace = Math.abs(gapBetween(phrase, next)) > 0.15 * first.size;
    extend(phrase, next);
  }
  return phrase;
}

/** Words that were spread evenly to fill the line. */
function isJustified(line: Group<Phrase>): boolean {
  const gaps = line.slice(1).map((next, index) => gapBetween(line[index] ?? next, next) / next.size);
  const words = line.filter(({ glyphs }) => /\p{Ll}/u.test(glyphs[0]?.text ?? ""));
  const widest = Math.max(...gaps);
  return (
    gaps.length > 1 && words.length >= line.length / 2 && widest < MAX_JUSTIFIED_GAP && widest - Math.min(...gaps) < 0.2
  );
}

function isListItem([label, item, ...rest]: Group<Phrase>): boolean {
  const isNear = item !== undefined && rest.length === 0 && gapBetween(label, item) < MAX_JUSTIFIED_GAP * item.size;
  return isNear && LIST_LABEL.test(label.glyphs.map(({ text }) => text).join(""));
}

function writeLines(lines: Line[], rules: Rules, latest: LatestTable): string {
  const written: string[] = [];

  for (let start = 0; start < lines.length; ) {
    const rows = takeTable(lines, start);
    const alone = lines[start]?.cells ?? [];
    // A page's header has two parts as well, at the same margins as a table on the page before.
    const isOnPage = latest.lines.some((line) => lines.includes(line));
    const mayBeRow = alone.slice(1).some(hasDigits) && (isOnPage || alone.length > 2);
    const goesOn = (rows.length > 1 || mayBeRow) && continues(latest.lines, rows);
    const isTable = goesOn || rows.length > 1;

    written.push(isTable ? writeTable(rows, rules, goesOn ? latest.lines : []) : alone.map(writePhrase).join("\t"));
    if (isTable && !goesOn) latest.lines = rows.slice(0, MAX_KEPT_LINES);
    start += Math.max(rows.length, 1);
  }
  return written.join("\n");
}

function hasDigits({ glyphs }: Phrase): boolean {
  return glyphs.some(({ text }) => /\d/.test(text));
}

/** The lines from `start` on that are rows of one table. A row may have only one cell filled. */
function takeTable(lines: Line[], start: number): Line[] {
  const rows: Line[] = [];
  /** How many of them are surely rows. A lone phrase at the left may as well be the text after the table. */
  let sure = 0;

  for (const line of lines.slice(start)) {
    const [first, second] = line.cells;
    const last = rows.at(-1);
    const isRuled = line.walls.length > 2;
    if (!first || (!last && !second && !isRuled)) break;

    if (last) {
      const isFar = last.baseline - line.baseline > MAX_ROW_DISTANCE * line.size;
      if (isRuled !== last.walls.length > 2 && rows.length > 1 && (!second || isRuled)) break;
      if (isFar && !isRuled) break;
    }

    const touched = ({ cells }: Line): number[] => cells.flatMap((cell, at) => (gapBetween(cell, first) < 0 ? at : []));
    const isUnderCell = rows.some(({ cells }) => cells.slice(1).some(({ left }) => Math.abs(left - first.left) < 1));
    const isText = rows.some((row) => touched(row).length > 1) || rows.length - sure > MAX_CELL_LINES;
    if (!second && !isRuled && !isUnderCell && isText) break;

    rows.push(line);
    const isIndented = rows.slice(0, sure).every(({ cells: [label] }) => label && label.right < first.left);
    if (second || isRuled || isIndented) sure = rows.length;
  }

  const hasColumns = rows.some(({ cells }) => cells.length > 1);
  return hasColumns ? rows.slice(0, sure) : [];
}
