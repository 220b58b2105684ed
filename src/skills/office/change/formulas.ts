import { readFileSync } from "node:fs";
import { getTokens, initSync } from "@ironcalc/wasm/wasm.js";
import { Mistake } from "../files.ts";

const MAX_ROW = 1_048_576;
export const MAX_COLUMN = 16_384;

/** Both count from 1. */
export interface Position {
  row: number;
  column: number;
}

export interface Area {
  sheet?: string;
  first: Position;
  last: Position;
}

type Corner = Position & { absolute_row: boolean; absolute_column: boolean };

/** A word of a formula. */
export interface Token {
  kind: string;
  text: string;
  area?: Area;
  corners?: Corner[];
  /** The name of the function that it calls, in capitals and without the prefix of newer ones. */
  call?: string;
}

/** A file must name the functions that came after Excel 2007 with a prefix, or Excel does not know them. */
const NEWER = new Set(
  `ACOT ACOTH AGGREGATE ARABIC BASE BITAND BITLSHIFT BITOR BITRSHIFT BITXOR CHOOSECOLS CHOOSEROWS COMBINA CONCAT COT COTH CSC
  CSCH DAYS DECIMAL DROP EXPAND FORMULATEXT GAMMA GAUSS HSTACK IFNA IFS IMCOSH IMCOT IMCSC IMCSCH IMSEC IMSECH IMSINH IMTAN
  ISFORMULA ISOWEEKNUM MAXIFS MINIFS MUNIT NUMBERVALUE PDURATION PERMUTATIONA PHI RANDARRAY REGEXEXTRACT REGEXREPLACE
  REGEXTEST RRI SEC SECH SEQUENCE SHEET SHEETS SORTBY SWITCH TAKE TEXTAFTER TEXTBEFORE TEXTJOIN TEXTSPLIT TOCOL TOROW UNICHAR
  UNICODE UNIQUE VALUETOTEXT VSTACK WRAPCOLS WRAPROWS XLOOKUP XMATCH XOR`.split(/\s+/),
);
const OLD_WITH_DOT = ["ERROR.TYPE", "ISO.CEILING", "NETWORKDAYS.INTL", "WORKDAY.INTL"];
/** These take a range as it is. Anywhere else, a file must say that a range is meant cell by cell. */
const TAKES_RANGES =
  /^(SUM(IFS?|PRODUCT|SQ)?|AVERAGE(A|IFS?)?|COUNT(A|BLANK|IFS?)?|M(IN|AX)(A|IFS)?|[VHX]?LOOKUP|X?MATCH|INDEX|MEDIAN|LARGE|SMALL|PRODUCT|SUBTOTAL|ROWS|COLUMNS|TEXTJOIN|CONCAT|CORREL|X?NPV|X?IRR|(STDEV|VAR|RANK|MODE|PERCENTILE|QUARTILE).*)$/;

// The build puts it beside the program.
initSync({ module: readFileSync(new URL("ironcalc.wasm", import.meta.url)) });

export function tokenize(formula: string): Token[] {
  const characters = [...formula];
  const found = getTokens(formula);

  return found.map(({ token, start, end }, index): Token => {
    const text = characters.slice(start, index === found.length - 1 ? undefined : end).join("");
    if (typeof token === "string") return { kind: token, text };

    if ("Reference" in token || "Range" in token) {
      const corners = "Range" in token ? [token.Range.left, token.Range.right] : [token.Reference];
      const { sheet } = "Range" in token ? token.Range : token.Reference;
      const corner = (pick: typeof Math.min): Position => ({
        row: pick(...corners.map(({ row }) => row)),
        column: pick(...corners.map(({ column }) => column)),
      });
      const area = { sheet: sheet ?? undefined, first: corner(Math.min), last: corner(Math.max) };
      return { kind: "Range" in token ? "Range" : "Reference", text, area, corners };
    }

    const isCall = "Ident" in token && found[index + 1]?.token === "LeftParenthesis";
    const call = isCall ? token.Ident.replace(/^(_xl\w+\.)+/i, "").toUpperCase() : undefined;
    return { kind: Object.keys(token)[0] ?? "", text, call };
  });
}

/** A formula as it reads when it is copied this far. */
export function moveFormula(tokens: Token[], by: Position): string {
  const moved = tokens.map(({ text, corners }) => {
    if (!corners) return text;

    const places = corners.map(({ row, column, absolute_row, absolute_column }) => {
      const letters = absolute_column ? `$${columnName(column)}` : columnName(column + by.column);
      return letters + (absolute_row ? `$${row}` : row + by.row);
    });
    return text.slice(0, text.lastIndexOf("!") + 1) + places.join(":");
  });
  return moved.join("");
}

/** What somebody typed, as a file must hold it. */
export function storedFormula(typed: string): { formula: string; isArray: boolean } {
  const tokens = tokenize(typed.trim().replace(/^=/, ""));
  const calls: (string | undefined)[] = [];
  const malformed = new Mistake(
    `The formula ${typed} is malformed. Write it in English, with commas between arguments.`,
  );
  let isArray = false;

  for (const [index, { kind, call = "" }] of tokens.entries()) {
    if (kind === "Illegal" || (kind === "RightParenthesis" && calls.length === 0)) throw malformed;
    if (["LET", "LAMBDA"].includes(call)) throw new Mistake(`${call} cannot be stored. Use a helper cell instead.`);
    if (kind === "LeftParenthesis") calls.push(tokens[index - 1]?.call);
    if (kind === "RightParenthesis") calls.pop();

    const isArgument = [index - 1, index + 1].every((side) => /^Comma$|Parenthesis$/.test(tokens[side]?.kind ?? ""));
    isArray ||= kind === "Range" && !(isArgument && TAKES_RANGES.test(calls.at(-1) ?? ""));
  }
  if (calls.length > 0 || tokens.length === 0) throw malformed;

  return { formula: tokens.map(({ text, call }) => (call ? prefixOf(call) + call : text)).join(""), isArray };
}

function prefixOf(call: string): string {
  if (call === "FILTER" || call === "SORT") return "_xlfn._xlws.";
  return NEWER.has(call) || (call.includes(".") && !OLD_WITH_DOT.includes(call)) ? "_xlfn." : "";
}

function columnName(column: number): string {
  return column > 0 ? columnName(Math.floor((column - 1) / 26)) + String.fromCharCode(65 + ((column - 1) % 26)) : "";
}

export function addressOf({ row, column }: Position): string {
  return columnName(column) + row;
}

export function positionOf(address: string): Position | undefined {
  const [, letters, digits] = /^\$?([A-Z]{1,3})\$?([1-9]\d*)$/.exec(address.toUpperCase()) ?? [];
  const column = [...(letters ?? "")].reduce((sum, letter) => sum * 26 + letter.charCodeAt(0) - 64, 0);
  return letters && column <= MAX_COLUMN && Number(digits) <= MAX_ROW ? { row: Number(digits), column } : undefined;
}

/** Such as `A1:C9`, or one cell. */
export function areaOf(range = ""): Area | undefined {
  const [first, last = first] = range.split(":").map(positionOf);
  return first && last && { first, last };
}

export function holds({ first, last }: Area, { row, column }: Position): boolean {
  return row >= first.row && row <= last.row && column >= first.column && column <= last.column;
}

export function quoteSheet(name: string): string {
  return `'${name.replaceAll("'", "''")}'`;
}
