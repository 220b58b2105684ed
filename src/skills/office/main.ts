import { registerHooks } from "node:module";
import { dirname, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import type { Content } from "./change/cells.ts";
import { OfficePackage } from "./change/package.ts";
import type { Workbook } from "./change/workbook.ts";
import { counted, extensionOf, Mistake, parseJson, readBytes, readText, save } from "./files.ts";
import { ACCENT, type Looks } from "./make/looks.ts";

const USAGE = `Usage:
  belay-office make report.md report.docx [--paper letter] [--color 1F4E79]
  belay-office make slides.md deck.pptx
  belay-office make sheets.json book.xlsx        (or from a .csv)
  belay-office replace FILE.docx "old" "new" [--all] [--track]
  belay-office set FILE.xlsx '{"Sales!B2": 42, "Sales!B9": {"formula": "SUM(B2:B8)"}}'
  belay-office totals FILE.xlsx --by Region [--sheet Sales]
  belay-office calc FILE.xlsx 'SUM(B2:B8)' [--sheet Sales]
  belay-office recalculate FILE.xlsx
  belay-office run script.mjs`;

/** What a script can import. */
const LIBRARIES: Record<string, string> = {
  docx: "docx.js",
  "docx/charts": "docx-charts.js",
  exceljs: "exceljs.js",
  pptxgenjs: "pptxgenjs.js",
  jszip: "jszip.js",
};

type Options = { all?: boolean; track?: boolean; by?: string; sheet?: string; paper?: string; color?: string };
interface Command {
  words: number;
  options?: (keyof Options)[];
  run(words: [string, string, string], options: Options): Promise<string[]>;
}

// Each loads only the libraries that it needs.
const COMMANDS: Record<string, Command> = {
  make: {
    words: 2,
    options: ["paper", "color"],
    run: ([source, target], options) => make(source, target, looksFrom(options)),
  },
  replace: {
    words: 3,
    options: ["all", "track"],
    async run([path, oldText, newText], { all, track }) {
      const { replaceText } = await import("./change/text.ts");
      return changing(path, async (file) => [await replaceText(file, { oldText, newText, all, track })]);
    },
  },
  set: {
    words: 2,
    async run([path, source]) {
      const { checkContent } = await import("./change/cells.ts");
      const given = parseJson(/^\s*[[{]/.test(source) ? source : readText(source));
      const cells = Object.entries(Array.isArray(given) ? {} : Object(given));
      if (cells.length === 0) throw new Mistake('Name the cells, as in {"Sales!B2": 42}.');

      const notes = await changeCells(
        path,
        cells.map(([label, content]) => [label, checkContent(content, label)]),
      );
      return [`Set ${counted(cells.length, "cell")} in ${path}.`, ...notes];
    },
  },
  recalculate: { words: 1, run: async ([path]) => [`Recalculated ${path}.`, ...(await changeCells(path, []))] },
  calc: {
    words: 2,
    options: ["sheet"],
    async run([path, formula], { sheet }) {
      return (await import("./change/cells.ts")).calculate(await openData(path), formula, sheet);
    },
  },
  totals: {
    words: 1,
    options: ["by", "sheet"],
    async run([path], { by, sheet }) {
      const { describeTotals } = await import("./totals.ts");
      return [await describeTotals(await openData(path), sheet, by)];
    },
  },
};

async function make(source: string, target: string, looks: Looks): Promise<string[]> {
  const kind = extensionOf(target);
  if (!["docx", "pptx", "xlsx"].includes(kind))
    throw new Mistake(`The file to make comes last, and ends in .docx, .pptx or .xlsx.\n${USAGE}`);
  if (/^(docx|pptx|xlsx)$/.test(extensionOf(source)) || (kind === "xlsx" && extensionOf(source) === "md")) {
    throw new Mistake(
      `First write the content as ${kind === "xlsx" ? "JSON or CSV" : "Markdown"}, and give that file.`,
    );
  }

  const text = readText(source);
  if (kind === "xlsx") {
    const { bytes, notes } = await workbookFrom(text, source, looks);
    save(target, bytes);
    return [`Made ${target}.`, ...notes];
  }

  const blocks = (await import("./make/markdown.ts")).readMarkdown(text, dirname(source));
  const figures = ["table", "chart"].map((figure) =>
    counted(blocks.filter((block) => block.kind === figure).length, figure),
  );
  if (kind === "docx") {
    save(target, await (await import("./make/report.ts")).makeReport(blocks, looks));
    return [`Made ${target}, with ${figures.join(" and ")}.`];
  }

  const slides = (await import("./make/slides.ts")).planSlides(blocks);
  if (slides.length === 0) throw new Mistake("The Markdown has no slide. Start each with a heading.");
  save(target, await (await import("./make/deck.ts")).makeDeck(slides, looks));
  return [`Made ${target}: ${counted(slides.length, "slide")}, with ${figures.join(" and ")}.`];
}

async function workbookFrom(text: string, source: string, looks: Looks): Promise<{ bytes: Buffer; notes: string[] }> {
  const [{ planSheets }, { makeWorkbook }] = await Promise.all([
    import("./make/sheets.ts"),
    import("./make/workbook.ts"),
  ]);
  return makeWorkbook(planSheets(text, source, dirname(source)), looks);
}

function looksFrom({ color = ACCENT, paper = "a4" }: Options): Looks {
  const accent = /^#?([\da-f]{6})$/i.exec(color)?.[1]?.toUpperCase();
  const size = (["a4", "letter"] as const).find((known) => known === paper.toLowerCase());
  if (!accent) throw new Mistake(`--color takes six hexadecimal digits, such as ${ACCENT}.`);
  if (!size) throw new Mistake("--paper takes a4 or letter.");
  return { accent, paper: size };
}

/** Nothing is saved if `change` throws. */
async function changing(path: string, change: (file: OfficePackage) => Promise<string[]>): Promise<string[]> {
  const file = await OfficePackage.open(path, readBytes(path));
  const notes = await change(file);
  save(path, await file.bytes());
  return notes;
}

async function changeCells(path: string, cells: [string, Content][]): Promise<string[]> {
  const { editCells } = await import("./change/cells.ts");
  return changing(path, (file) => editCells(file, cells));
}

async function openData(path: string): Promise<Workbook> {
  const isCsv = ["csv", "tsv"].includes(extensionOf(path));
  const bytes = isCsv ? (await workbookFrom(readText(path), path, looksFrom({}))).bytes : readBytes(path);
  return (await import("./change/workbook.ts")).readWorkbook(await OfficePackage.open(path, bytes));
}

async function runScript([script, ...rest]: string[]): Promise<void> {
  if (!script) throw new Mistake(USAGE);
  readBytes(script);

  registerHooks({
    resolve: (name, context, next) =>
      Object.hasOwn(LIBRARIES, name)
        ? { url: new URL(LIBRARIES[name] as string, import.meta.url).href, shortCircuit: true }
        : next(name, context),
  });
  process.argv = [process.execPath, resolve(script), ...rest];
  await import(pathToFileURL(script).href);
}

/** Only a known option is one, since the text of a document may start with a dash too. */
function readArguments(given: string[]): { words: string[]; options: Options } {
  const words: string[] = [];
  const options: Record<string, string | boolean | undefined> = {};

  for (let word = given.shift(); word !== undefined; word = given.shift()) {
    const [, name = "", value] = /^--(\w+)(?:=(.*))?$/s.exec(word) ?? [];
    if (["all", "track"].includes(name) && value === undefined) options[name] = true;
    else if (["by", "sheet", "paper", "color"].includes(name)) options[name] = value ?? given.shift() ?? "";
    else words.push(word);
  }
  return { words, options };
}

async function main([name = "", ...rest]: string[]): Promise<void> {
  if (name === "run") return runScript(rest);
  if (["help", "--help", "-h"].includes(name)) return console.log(USAGE);

  const { words, options } = readArguments(rest);
  const command = Object.hasOwn(COMMANDS, name) ? COMMANDS[name] : undefined;
  if (words.length !== command?.words) throw new Mistake(USAGE);

  const unused = Object.keys(options).find((option) => !command.options?.includes(option as keyof Options));
  if (unused) throw new Mistake(`${name} has no option --${unused}.\n${USAGE}`);

  try {
    console.log((await command.run(words as [string, string, string], options)).join("\n"));
  } catch (error) {
    const isOfTheSystem = error instanceof Error && "syscall" in error;
    throw error instanceof Mistake || isOfTheSystem ? new Mistake(`${error.message}\nNothing was changed.`) : error;
  }
}

// Not awaited here: a script imports the same modules as this one, and would wait for it.
main(process.argv.slice(2)).catch((error) => {
  console.error(error instanceof Mistake ? error.message : error);
  process.exitCode = 1;
});
