import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import type { Command } from "commander";
import Slugger from "github-slugger";
import { parse as parseJson } from "jsonc-parser";
import { Marked, type Token } from "marked";
import { parse as parseShell } from "unbash";
import { expect, test } from "vitest";
import { root } from "../../scripts/build/files.js";
import { defaultOf, wholeProgram } from "../../scripts/docs/commands.ts";
import { readEntry } from "../../src/host/addons/mcp/config.ts";
import { Config } from "../../src/protocol/config.ts";
import { makeHome } from "../config/home.ts";

const program = await wholeProgram();
const paths = globSync(["README.md", "CONTRIBUTING.md", "CHANGELOG.md", "docs/**/*.md"], { cwd: root }).sort();
const pages = new Map(paths.map((path) => [path, tokensOf(readFileSync(join(root, path), "utf8"))]));

/** At any depth. */
function tokensOf(text: string): Token[] {
  const marked = new Marked();
  const tokens: Token[] = [];
  marked.walkTokens(marked.lexer(text), (token) => void tokens.push(token));
  return tokens;
}

function anchorsOf(tokens: Token[]): string[] {
  const slugger = new Slugger();
  const textOf = (token): string => token.tokens?.map(textOf).join("") ?? token.text;
  return tokens.filter(({ type }) => type === "heading").map((heading) => slugger.slug(textOf(heading)));
}

/** Those that stay within the repository. */
function linksOf(page: string, tokens: Token[]): { href: string; path: string; anchor?: string }[] {
  const hrefs = tokens.flatMap((token) => (token.type === "link" || token.type === "image" ? [token.href] : []));
  return hrefs
    .filter((href) => !/^[a-z]+:/.test(href))
    .map((href) => {
      const [file, anchor] = decodeURI(href).split("#");
      return { href, anchor, path: file ? relative(root, join(root, dirname(page), file)) : page };
    });
}

function blocksOf(tokens: Token[], languages: string[]): string[] {
  return tokens.flatMap((token) => (token.type === "code" && languages.includes(token.lang) ? [token.text] : []));
}

/** Runs a check on every page, and says on which each complaint arose. */
function inEveryPage(check: (tokens: Token[], page: string) => string[]): string[] {
  return [...pages].flatMap(([page, tokens]) => check(tokens, page).map((complaint) => `${page}: ${complaint}`));
}

function findBrokenLinks(tokens: Token[], page: string): string[] {
  return linksOf(page, tokens)
    .filter(({ path, anchor }) => {
      if (!existsSync(join(root, path))) return true;
      return anchor !== undefined && !anchorsOf(pages.get(path) ?? []).includes(anchor);
    })
    .map(({ href }) => href);
}

/** The words after `belay`, wherever a script calls it: also in a pipe, a list or a substitution. */
function callsIn(node): string[][] {
  if (typeof node !== "object" || node === null) return [];

  const words = node.suffix?.filter(({ type }) => type === "Word").map(({ value }) => value);
  const own = node.type === "Command" && node.name?.value === "belay" ? [words] : [];
  // A word parses its parts only when it is asked for them.
  return [...own, ...Object.values(node.toJSON?.() ?? node).flatMap(callsIn)];
}

function findMistake(words: string[]): string | undefined {
  if (["--help", "--version"].includes(words[0])) return undefined;

  const rest = words.length === 0 || words[0].startsWith("-") ? ["serve", ...words] : [...words];
  let command: Command = program;
  while (command.commands.length > 0) {
    const named = command.commands.find((inner) => [inner.name(), ...inner.aliases()].includes(rest[0]));
    const next = named ?? defaultOf(command);
    if (named) rest.shift();
    if (!next) break;
    command = next;
  }

  // This only reads the words, and checks the options' values. No action runs.
  command.configureOutput({ outputError: () => {} });
  try {
    const { operands, unknown } = command.parseOptions(rest.filter((word) => word !== "--help"));
    if (unknown.length > 0) return `there is no option ${unknown[0]}`;

    const taken = command.registeredArguments;
    if (operands.length > taken.length && !taken.at(-1)?.variadic) return `${operands[taken.length]} is not expected`;
    return undefined;
  } catch (error) {
    return error.message;
  }
}

function findWrongCalls(tokens: Token[]): string[] {
  const sessions = blocksOf(tokens, ["console"]).map((text) => text.match(/(?<=^\$ ).*/gm)?.join("\n") ?? "");
  const calls = [...blocksOf(tokens, ["sh", "bash", "shell"]), ...sessions].flatMap((text) =>
    callsIn(parseShell(text)),
  );
  return calls.flatMap((words) => {
    const mistake = findMistake(words);
    return mistake ? [`belay ${words.join(" ")}: ${mistake}`] : [];
  });
}

/** A block shows config.json if it has one of that file's keys, unless it is introduced as credentials.json. */
function findWrongSettings(tokens: Token[]): string[] {
  const introOf = (place: number): string =>
    tokens.findLast(({ type }, at) => type === "paragraph" && at < place)?.raw ?? "";
  const others = tokens.filter(({ type }, place) => type === "code" && !introOf(place).includes("credentials.json"));

  return blocksOf(others, ["json", "jsonc"]).flatMap((block) => {
    const text = block.startsWith('"') ? `{${block}}` : block;
    if (!Object.keys(parseJson(text) ?? {}).some((key) => key in Config.shape)) return [];

    try {
      Object.values(makeHome(text).settings.current().mcpServers).forEach(readEntry);
      return [];
    } catch (error) {
      return [error.message];
    }
  });
}

test("every link leads to a file, and to a heading that it has", () => {
  expect(inEveryPage(findBrokenLinks)).toEqual([]);

  const sample = "[a](api.md#who-is-let-in) [b](api.md#nobody)\n\n| A |\n| - |\n| ![c](gone.png) |";
  expect(findBrokenLinks(tokensOf(sample), "docs/new.md")).toEqual(["api.md#nobody", "gone.png"]);
});

test("every page and picture can be reached from the README", () => {
  const reached = new Set(["README.md"]);
  for (const page of reached) for (const { path } of linksOf(page, pages.get(page) ?? [])) reached.add(path);

  const all = [...paths, ...globSync("docs/**/*.png", { cwd: root })];
  expect(all.filter((path) => !reached.has(path))).toEqual([]);
});

test("every call of belay in a shell block names a command and options that exist", () => {
  expect(inEveryPage(findWrongCalls)).toEqual([]);

  const wrong = ["belay runn", "ls | belay run --quick", 'a="$(belay draft aply)"', "A=1 belay run --mode fast > out"];
  const sample = ["```sh", 'belay run --mode auto -- "--x y"', "belay --no-open", ...wrong, "```"].join("\n");
  expect(findWrongCalls(tokensOf(sample))).toHaveLength(wrong.length);
});

test("every block that shows config.json is one that Belay takes", () => {
  expect(inEveryPage(findWrongSettings)).toEqual([]);

  const wrong = ['{ "rules": [], "rutes": {} }', '{ "mcpServers": { "a": { "comand": "a" } } }'];
  expect(wrong.flatMap((text) => findWrongSettings(tokensOf(`\`\`\`json\n${text}\n\`\`\``)))).toHaveLength(2);
});
