import { Model } from "@ironcalc/wasm/wasm.js";
import { type Area, addressOf, holds, quoteSheet, type Token, tokenize } from "./formulas.ts";
import { type Cell, findSheet, type Sheet, type Table, type Value, type Workbook } from "./workbook.ts";

/** Which cells these read cannot be told from the formula. */
const READS_ANYTHING = ["INDIRECT", "OFFSET"];
/** These need more than the cells' values, such as which rows are hidden. */
const NEEDS_LAYOUT = ["CELL", "INFO", "AGGREGATE", "FORMULATEXT", "ISFORMULA", "SHEET", "SHEETS"];
const KNOWS_DATES = /DATE|DAY|MONTH|YEAR|WEEK|^NOW$|^TEXT$/;
const GIVES_DATE = /^(?:DATE|EDATE|EOMONTH|WORKDAY|TODAY)\([^()]*\)$/i;
const KEEPS_DATE =
  /^(?:(?:_xlfn\.)?M(?:IN|AX)(?:IFS)?\([^()]*\)|(?:'[^']*'!|[^-+*/^&(),<>=']+!)?[$A-Z]+\d+(?:[-+][$\w]+)?)$/i;
/** What the engine is given in place of some functions, as their parameters and their result. */
const STAND_INS: Record<string, string> = {
  // It rounds 1.005 down, as its binary value lies a hair lower. Whole numbers it rounds as Excel does.
  ROUND: "x,n,ROUND(x*10^n,0)/10^n",
  ROUNDUP: "x,n,ROUNDUP(x*10^n,0)/10^n",
  ROUNDDOWN: "x,n,ROUNDDOWN(x*10^n,0)/10^n",
  TRUNC: "x,[n],ROUNDDOWN(x*10^IF(ISOMITTED(n),0,n),0)/10^IF(ISOMITTED(n),0,n)",
  HYPERLINK: "x,[y],IF(ISOMITTED(y),x,y)",
  // Its own errors, which are numbered from 100, must not be hidden.
  IFERROR: "x,y,IF(MAX(IFERROR(ERROR.TYPE(x),0))>99,x,IFERROR(x,y))",
};
/** Errors of the engine's own, which say that it could not work a formula out. */
const GAVE_UP = ["#ERROR!", "#N/IMPL", "#N/IMPL!", "#CIRC!", "#NAME?", "#SPILL!"];
const CELL_TYPES = { number: 1, boolean: 4, error: 16 };
/** A range is taken for one of dates by its start, where a heading may stand. */
const SAMPLED_ROWS = 10;
const MAX_NAME_DEPTH = 10;
const TABLE_REFERENCE =
  /"(?:[^"]|"")*"|'(?:[^']|'')*'|([\p{L}_\\][\p{L}\p{N}_.]*)\[((?:'.|\[(?:'.|[^\]'])*\]|[^\]['])*)\]/gu;

/** A formula with its names and tables written out as ranges. */
interface Formula {
  tokens: Token[];
  reads: (Area & { on: Sheet })[];
  readsAnything: boolean;
}

/** What IronCalc makes of a workbook's formulas. It is asked only about those that a change can reach. */
export class Calculator {
  readonly #book: Workbook;
  readonly #formulas = new Map<string, Formula>();

  constructor(book: Workbook) {
    this.#book = book;
  }

  /** The cells with formulas that read one of these, however indirectly. */
  dependents(changed: Cell[]): Set<Cell> {
    // Cells that read the same range are looked up together, and those that read one cell by its address.
    const readers = new Map<string, { area: Formula["reads"][number]; cells: Cell[] }>();
    const found = new Set<Cell>();
    const keyOf = (on: Sheet, { first, last }: Area): string => `${on.name}!${addressOf(first)}:${addressOf(last)}`;

    for (const cell of formulaCells(this.#book)) {
      const { reads, readsAnything } = this.#parse(cell);
      if (readsAnything && changed.length > 0) found.add(cell);
      for (const area of reads) {
        const key = keyOf(area.on, area);
        if (!readers.has(key)) readers.set(key, { area, cells: [] });
        readers.get(key)?.cells.push(cell);
      }
    }

    const ranges = new Set([...readers.values()].filter(({ area }) => !isOneCell(area)));
    const queue = new Set([...changed, ...found]);
    for (const cell of queue) {
      const over = [...ranges].filter(({ area }) => area.on === cell.sheet && holds(area, cell));
      for (const range of over) ranges.delete(range);

      for (const reader of [readers.get(keyOf(cell.sheet, { first: cell, last: cell })), ...over]) {
        for (const next of reader?.cells ?? []) {
          found.add(next);
          queue.add(next);
        }
      }
      for (const filled of filledBy(cell)) queue.add(filled);
    }
    return found;
  }

  /** The cells and ranges that its formula names. */
  areasOf(cell: Cell): Formula["reads"] {
    return this.#parse(cell).reads;
  }

  /** As in Excel, that is so of a date function, the first or last of some dates, and a date with days added. */
  givesDate(cell: Cell, isDate: (cell: Cell) => boolean): boolean {
    const formula = cell.formula ?? "";
    if (GIVES_DATE.test(formula)) return true;

    const [first, ...others] = KEEPS_DATE.test(formula) ? this.areasOf(cell) : [];
    const hasDate = ({ on, first: top, last }: Formula["reads"][number]): boolean =>
      Array.from({ length: Math.min(last.row - top.row + 1, SAMPLED_ROWS) }).some((_, down) => {
        const other = on.cells.get(addressOf({ ...top, row: top.row + down }));
        return other && isDate(other);
      });
    // One date less another is a count of days.
    return first !== undefined && hasDate(first) && (/^M\w+\(/i.test(formula) || !others.some(hasDate));
  }

  /** Works out these cells from the saved values of all others. One that it cannot work out is left out. */
  evaluate(cells: Set<Cell>): Map<Cell, Value> {
    if (cells.size === 0) return new Map();

    const { sheets } = this.#book;
    using model = new Model("", "en", "UTC", "en");
    model.pauseEvaluation();
    // The first sheet is for questions to the engine.
    model.renameSheet(0, crypto.randomUUID().slice(0, 30));
    for (const [index, { name }] of sheets.entries()) {
      model.newSheet();
      model.renameSheet(index + 1, name);
    }
    for (const [name, meaning] of Object.entries(STAND_INS)) {
      model.newDefinedName(`own_${name}`, null, `=LAMBDA(${meaning})`);
    }

    const isKnown = functionCheck(model);
    const asked = [...cells].filter((cell) => this.#canEvaluate(cell, isKnown));
    const live = new Set(asked);
    const placeOf = ({ sheet, row, column }: Cell): [number, number, number] => [
      sheets.indexOf(sheet) + 1,
      row,
      column,
    ];

    for (const sheet of sheets) {
      for (const cell of sheet.cells.values()) {
        // A subtotal passes over other subtotals, so the engine has to see that a cell is one.
        const isSubtotal = /SUBTOTAL\(/i.test(cell.formula ?? "") && cell.value !== undefined;
        if (live.has(cell) || isSubtotal) model.setUserInput(...placeOf(cell), this.#forEngine(cell));
        else if (cell.value !== undefined) model.setUserInput(...placeOf(cell), asInput(cell.value));
      }
      for (const [row, { attributes }] of sheet.rows) {
        if (attributes.hidden === "1" || attributes.hidden === "true") {
          model.setRowsHidden(sheets.indexOf(sheet) + 1, row, row, true);
        }
      }
    }

    // The engine shows a number rounded. Joined to a text, it has all its digits.
    const questionOf = (index: number): [number, number, number] => [0, (index >> 8) + 2, (index & 255) + 1];
    for (const [index, cell] of asked.entries()) {
      model.setUserInput(...questionOf(index), `=${quoteSheet(cell.sheet.name)}!${addressOf(cell)}&""`);
    }
    model.evaluate();

    const values = new Map<Cell, Value>();
    for (const [index, cell] of asked.entries()) {
      const value = asValue(model.getCellType(...placeOf(cell)), model.getFormattedCellValue(...questionOf(index)));
      const shape = model.getCellArrayStructure(...placeOf(cell));
      const spills = typeof shape === "object" && "DynamicAnchor" in shape && shape.DynamicAnchor.join() !== "1,1";
      if (value !== undefined && !spills) values.set(cell, value);
    }
    return values;
  }

  #canEvaluate(cell: Cell, isKnown: (call: string) => boolean): boolean {
    const { tokens } = this.#parse(cell);
    const isForeign = ({ kind, call, area }: Token): boolean => {
      if (area?.sheet !== undefined) return !findSheet(this.#book, area.sheet);
      if (call) return !isKnown(call) || NEEDS_LAYOUT.includes(call) || (this.#book.from1904 && KNOWS_DATES.test(call));
      return ["Illegal", "LeftBracket", "Bang", "StructuredReference", "Ident"].includes(kind);
    };
    return tokens.length > 0 && !tokens.some(isForeign) && (!cell.array || isOneCell(cell.array));
  }

  #forEngine(cell: Cell): string {
    const words = this.#parse(cell).tokens.map(({ text, call }) => {
      return call && call in STAND_INS ? `own_${call}` : (call ?? text);
    });
    return `=${words.join("")}`;
  }

  #parse(cell: Cell): Formula {
    const key = `${cell.sheet.name}!${addressOf(cell)}=${cell.formula}`;
    let formula = this.#formulas.get(key);

    if (!formula) {
      const tokens = this.#writeOut(cell.formula ?? "", cell, 0);
      const reads = tokens.flatMap(({ area }) => {
        const on = area?.sheet === undefined ? cell.sheet : findSheet(this.#book, area.sheet);
        return area && on ? { ...area, on } : [];
      });
      const isOpen = ({ kind, call }: Token): boolean =>
        call ? READS_ANYTHING.includes(call) : ["Illegal", "Bang", "Colon", "StructuredReference"].includes(kind);
      formula = { tokens, reads, readsAnything: tokens.length === 0 || tokens.some(isOpen) };
      this.#formulas.set(key, formula);
    }
    return formula;
  }

  #writeOut(formula: string, cell: Cell, depth: number): Token[] {
    const { names, tables } = this.#book;
    const isNamed = (wanted: string) => (one: { name: string }) => one.name.toLowerCase() === wanted.toLowerCase();

    const plain = formula.replace(TABLE_REFERENCE, (whole, name: string | undefined, inside: string) => {
      const table = name && tables.find(isNamed(name));
      return (table && rangeInTable(table, inside, cell)) || whole;
    });

    return tokenize(plain).flatMap((token) => {
      if (token.kind !== "Ident" || token.call || depth > MAX_NAME_DEPTH) return token;

      const named = names.filter(isNamed(token.text.trim()));
      const meant = named.find(({ sheet }) => sheet === cell.sheet.name) ?? named.find(({ sheet }) => !sheet);
      if (meant) return this.#writeOut(`(${meant.formula})`, cell, depth + 1);
      return tables.some(isNamed(token.text.trim())) ? this.#writeOut(`${token.text}[]`, cell, depth + 1) : token;
    });
  }
}

export function formulaCells({ sheets }: Workbook): Cell[] {
  return sheets.flatMap(({ cells }) => [...cells.values()].filter(({ formula }) => formula !== undefined));
}

/** The other cells that take their values from this one's array formula. */
export function filledBy(cell: Cell): Cell[] {
  const { array, sheet } = cell;
  if (!array || isOneCell(array)) return [];
  return [...sheet.cells.values()].filter((other) => other !== cell && holds(array, other));
}

export function isOneCell({ first, last }: Area): boolean {
  return first.row === last.row && first.column === last.column;
}

/** The engine takes an unknown function for an error, which IFERROR would hide. So it is asked about each by itself. */
function functionCheck(model: Model): (call: string) => boolean {
  const known = new Map(Object.keys(STAND_INS).map((name) => [name, true]));

  return (call) => {
    if (!known.has(call)) {
      model.setUserInput(0, 1, 1, `=${call}()`);
      model.evaluate();
      known.set(call, model.getFormattedCellValue(0, 1, 1) !== "#NAME?");
    }
    return known.get(call) === true;
  };
}

/** `inside` is what stands in the brackets, such as `[#This Row],[Price]`. */
function rangeInTable({ sheet, area, columns, headerRows, totalRows }: Table, inside: string, cell: Cell): string {
  const items = (inside.match(/(?<=\[)(?:'.|[^\]'])*/g) ?? [inside]).filter(Boolean);
  const [top, bottom] = [area.first.row, area.last.row];
  const sections: Record<string, number[]> = {
    "#all": [top, bottom],
    "#data": [top + headerRows, bottom - totalRows],
    "#headers": [top],
    "#totals": [bottom],
    "#this row": [cell.row],
  };

  const named = items.filter((item) => item.startsWith("#"));
  const rows = (named.length > 0 ? named : ["#data"]).flatMap((item) => sections[item.toLowerCase()] ?? []);
  const wanted = items.filter((item) => !item.startsWith("#")).map((item) => item.replace(/'(.)/g, "$1").toLowerCase());
  const indexes = wanted.map((name) => columns.findIndex((column) => column.toLowerCase() === name));
  if (indexes.includes(-1) || rows.length === 0) return "";

  const span = indexes.length > 0 ? indexes : [0, columns.length - 1];
  const corners = [Math.min, Math.max].map((pick) =>
    addressOf({ row: pick(...rows), column: area.first.column + pick(...span) }),
  );
  return `${quoteSheet(sheet.name)}!${[...new Set(corners)].join(":")}`;
}

function asInput(value: Value): string {
  if (typeof value === "string") return value === "" ? '=""' : `'${value}`;
  return typeof value === "object" ? value.error : String(value).toUpperCase();
}

function asValue(type: number, text: string): Value | undefined {
  if (type === CELL_TYPES.error) return GAVE_UP.includes(text) ? undefined : { error: text };
  if (type === CELL_TYPES.number) return Number.isFinite(Number(text)) ? Number(text) : undefined;
  return type === CELL_TYPES.boolean ? text.toUpperCase() === "TRUE" : text;
}
