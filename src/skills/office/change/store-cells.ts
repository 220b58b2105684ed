import { addressOf, areaOf, holds, type Position, tokenize } from "./formulas.ts";
import { linksPath } from "./package.ts";
import {
  type Cell,
  CHART,
  findSheet,
  readParts,
  readStyles,
  type Sheet,
  showsDate,
  showValue,
  type Workbook,
} from "./workbook.ts";
import {
  appending,
  child,
  descendants,
  type Element,
  escapeXml,
  inserting,
  replacing,
  type Splice,
  sourceOf,
  tag,
} from "./xml.ts";

/** What comes after `calcPr` in a workbook, whose order is fixed. */
const AFTER_CALCULATION = /^(oleSize|customWorkbookViews|pivotCaches|smartTag\w+|webPublish\w+|fileRecoveryPr|extLst)$/;

interface Changes {
  /** These have new content. */
  entered: Set<Cell>;
  /** These have only a new value. */
  updated: Cell[];
  dates: Set<Cell>;
  /** Some formulas are left without a value. */
  incomplete: boolean;
}

/** Writes changed cells into the XML where they stand, and touches only what would otherwise contradict them. */
export async function storeCells(book: Workbook, { entered, updated, dates, incomplete }: Changes): Promise<void> {
  const changed = new Set([...entered, ...updated]);
  const styles = await dateStyles(book, dates);

  for (const [sheet, cells] of Map.groupBy(changed, (cell) => cell.sheet)) {
    const unshared = losingTheirOriginal(sheet, entered);
    const render = (cell: Cell): string =>
      cellXml(cell, styles.get(cell) ?? styleOf(cell), entered.has(cell) || unshared.has(cell));
    book.file.change(sheet.part, [
      ...placeCells(sheet, [...new Set([...cells, ...unshared])], render),
      ...widen(sheet, cells),
    ]);
  }

  await refreshCharts(book, [...changed]);
  if (incomplete) calculateOnOpening(book);
  if ([...entered].some(({ element }) => child(element, "f"))) await dropCalculationOrder(book);
}

/** A file may keep a formula once for many cells. If the cell that has it changes, each other needs its own. */
function losingTheirOriginal(sheet: Sheet, entered: Set<Cell>): Set<Cell> {
  const formulaOf = (cell: Cell): Element | undefined => child(cell.element, "f");
  const originals = [...entered].filter((cell) => cell.sheet === sheet && formulaOf(cell)?.text);
  const groups = new Set(originals.flatMap((cell) => formulaOf(cell)?.attributes.si ?? []));
  return new Set([...sheet.cells.values()].filter((cell) => groups.has(formulaOf(cell)?.attributes.si ?? "")));
}

function cellXml(cell: Cell, style: string | undefined, isEntered: boolean): string {
  const { value, formula, array, element, sheet } = cell;
  const { prefix } = sheet.part.root;
  const r = addressOf(cell);

  const written = formula && tag({ prefix, name: "f" }, array ? { t: "array", ref: r } : {}, escapeXml(formula));
  const formulaXml = isEntered ? (written ?? "") : sourceOf(sheet.part.xml, child(element, "f"));
  const make = (t: string | undefined, inner: string): string =>
    tag(
      { prefix, name: "c" },
      { ...(!isEntered && element?.attributes), r, s: style, t, vm: undefined },
      formulaXml + inner,
    );
  const saved = (text: string): string => tag({ prefix, name: "v" }, {}, text);

  if (value === undefined) return make(undefined, "");
  if (typeof value === "number") return make(undefined, saved(String(value)));
  if (typeof value === "boolean") return make("b", saved(value ? "1" : "0"));
  if (typeof value === "object") return make("e", saved(escapeXml(value.error)));

  // In a workbook, `_x0041_` stands for a character.
  const text = escapeXml(value.replace(/_(?=x[\da-f]{4}_)/gi, "_x005F_"));
  if (formula !== undefined) return make("str", saved(text));
  return make(
    "inlineStr",
    tag({ prefix, name: "is" }, {}, tag({ prefix, name: "t" }, { "xml:space": "preserve" }, text)),
  );
}

/** A new cell looks as its row or column says, or else as the one above it does, as when a table is typed on. */
function styleOf({ element, sheet, row, column }: Cell): string | undefined {
  if (element) return element.attributes.s;

  const ofColumn = child(sheet.part.root, "cols")?.children.find(
    ({ attributes: { min, max } }) => Number(min) <= column && column <= Number(max),
  );
  const own = [sheet.rows.get(row)?.attributes.s, ofColumn?.attributes.style].find((style) => style && style !== "0");
  const [above, further] = [1, 2].map(
    (up) => sheet.cells.get(addressOf({ row: row - up, column }))?.element?.attributes.s,
  );
  return own ?? (above === further ? above : undefined);
}

function placeCells(sheet: Sheet, cells: Cell[], render: (cell: Cell) => string): Splice[] {
  const { xml, root } = sheet.part;
  const splices = cells.flatMap((cell) => (cell.element ? replacing(cell.element, render(cell)) : []));
  const added = cells
    .filter(({ element }) => !element)
    .sort((one, other) => one.row - other.row || one.column - other.column);
  const existing = Map.groupBy(
    sheet.cells.values().filter(({ element }) => element),
    ({ row }) => row,
  );
  const rows = [...sheet.rows];
  let lastRows = "";

  for (const [row, own] of Map.groupBy(added, (cell) => cell.row)) {
    const rowElement = sheet.rows.get(row);
    if (!rowElement) {
      const text = tag({ prefix: root.prefix, name: "row" }, { r: String(row) }, own.map(render).join(""));
      const next = rows.find(([number]) => number > row)?.[1];
      if (next) splices.push(inserting(next.start, text));
      else lastRows += text;
      continue;
    }

    const nextOf = (cell: Cell): Element | undefined =>
      existing.get(row)?.find(({ column }) => column > cell.column)?.element;
    for (const [next, before] of Map.groupBy(own, nextOf)) {
      const text = before.map(render).join("");
      splices.push(next ? inserting(next.start, text) : appending(xml, rowElement, text));
    }
  }

  const data = child(root, "sheetData");
  return data && lastRows ? [...splices, appending(xml, data, lastRows)] : splices;
}

/** Some programs read no further than a sheet says that it reaches. */
function widen({ part }: Sheet, cells: Cell[]): Splice[] {
  const dimension = child(part.root, "dimension");
  const area = areaOf(dimension?.attributes.ref);
  if (!dimension || !area || cells.every((cell) => holds(area, cell))) return [];

  const corner = (pick: typeof Math.min): Position =>
    [area.first, area.last, ...cells].reduce((one, other) => ({
      row: pick(one.row, other.row),
      column: pick(one.column, other.column),
    }));
  return [
    replacing(dimension, tag(dimension, { ref: `${addressOf(corner(Math.min))}:${addressOf(corner(Math.max))}` })),
  ];
}

/** A date in a cell that shows numbers would read as 45747. Such a cell gets a copy of its style that shows dates. */
async function dateStyles(book: Workbook, dates: Set<Cell>): Promise<Map<Cell, string>> {
  const styles = new Map<Cell, string>();
  const part = dates.size > 0 ? await readStyles(book) : undefined;
  const list = child(part?.root, "cellXfs");
  if (!part || !list) return styles;

  const all = list.children.map((style) => sourceOf(part.xml, style));
  for (const cell of dates) {
    const style = list.children[Number(styleOf(cell) ?? 0)];
    if (!style || showsDate(part, styleOf(cell))) continue;

    const inner = style.children.map((next) => sourceOf(part.xml, next)).join("");
    const copy = tag(style, { ...style.attributes, numFmtId: "14", applyNumberFormat: "1" }, inner);
    styles.set(cell, String(all.includes(copy) ? all.indexOf(copy) : all.push(copy) - 1));
  }

  const longer = tag(list, { ...list.attributes, count: String(all.length) }, all.join(""));
  if (all.length > list.children.length) book.file.change(part, [replacing(list, longer)]);
  return styles;
}

/** A chart keeps a copy of the cells that it shows, and previews go by that. */
async function refreshCharts(book: Workbook, changed: Cell[]): Promise<void> {
  for (const part of await readParts(book, CHART)) {
    const sources = [...descendants(part.root, "numRef"), ...descendants(part.root, "strRef")];

    const splices = sources.flatMap((source) => {
      const [token, ...more] = tokenize(child(source, "f")?.text ?? "");
      const area = more.length === 0 ? token?.area : undefined;
      const sheet = findSheet(book, area?.sheet ?? "");
      const cache = child(source, "numCache") ?? child(source, "strCache");
      if (!area || !sheet || !cache || !changed.some((cell) => cell.sheet === sheet && holds(area, cell))) return [];

      const { prefix } = cache;
      const filled = [...sheet.cells.values()].filter((cell) => holds(area, cell) && cell.value !== undefined);
      const points = filled
        .filter(({ value }) => source.name === "strRef" || typeof value === "number")
        .map(({ row, column, value }) => ({ index: row - area.first.row + column - area.first.column, value }))
        .sort((one, other) => one.index - other.index)
        .map(({ index, value }) =>
          tag(
            { prefix, name: "pt" },
            { idx: String(index) },
            tag({ prefix, name: "v" }, {}, escapeXml(showValue(value))),
          ),
        );
      const count = filled.reduce(
        (most, { row, column }) => Math.max(most, row - area.first.row + column - area.first.column + 1),
        Number(child(cache, "ptCount")?.attributes.val ?? 0),
      );
      const head = [
        sourceOf(part.xml, child(cache, "formatCode")),
        tag({ prefix, name: "ptCount" }, { val: String(count) }),
      ];
      const isLine = area.first.row === area.last.row || area.first.column === area.last.column;
      return isLine ? replacing(cache, tag(cache, cache.attributes, [...head, ...points].join(""))) : [];
    });
    book.file.change(part, splices);
  }
}

function calculateOnOpening({ file, part }: Workbook): void {
  const existing = child(part.root, "calcPr");
  const text = tag({ prefix: part.root.prefix, name: "calcPr" }, { ...existing?.attributes, fullCalcOnLoad: "1" });
  const next = part.root.children.find(({ name }) => AFTER_CALCULATION.test(name));

  if (existing) file.change(part, [replacing(existing, text)]);
  else file.change(part, [next ? inserting(next.start, text) : appending(part.xml, part.root, text)]);
}

/** Excel calls a file damaged if this list names a cell that has no formula. It makes a new one when there is none. */
async function dropCalculationOrder({ file, part, links }: Workbook): Promise<void> {
  const link = links.find(({ type }) => type === "calcChain");
  if (!link) return;

  file.remove(link.path);
  for (const list of [await file.read(linksPath(part.path)), await file.read("[Content_Types].xml")]) {
    const entries = list.root.children.filter(
      ({ attributes: { Id, PartName } }) => Id === link.id || PartName === `/${link.path}`,
    );
    file.change(
      list,
      entries.map((entry) => replacing(entry, "")),
    );
  }
}
