import { parse as parseToml, TomlError } from "smol-toml";
import { parse as parseYaml } from "yaml";
import { z } from "zod";
import { BelayError, causeOf, messageOf, toFailure } from "../../../protocol/failure.ts";
import { isObject } from "../../../protocol/json.ts";
import { MASK } from "../../../protocol/mcp.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { atField } from "../../base/config/invalid-input.ts";
import { parseDocument } from "../../base/config/json-file.ts";
import { changesBetween, mergeEdits } from "../../base/config/merge.ts";
import type { Settings } from "../../base/config/settings.ts";
import { checkUrl, readEntry } from "./config.ts";
import { badEntry, findServers, holdsValues, type RawEntry } from "./dialects.ts";
import { prefixOf } from "./names.ts";
import { maskWords, SECRET_NAME, unmaskWord } from "./secrets.ts";

const AnyObject = z.record(z.string(), z.unknown());
const ONLY_VARIABLE = /^(\w+ )?\$\{[\w:]+\}$/;

/** Takes a whole file of another app, its block, or only the lines inside the block. */
export function addServers(settings: Settings, pasted: string): void {
  // What is copied from a README may have its fence, its dots for "and so on", and spaces that do not break.
  const text = pasted
    .replace(/^[ \t]*(?:```\w*|\.\.\.,?|…,?)[ \t]*$/gm, "")
    .replace(/^\p{Zs}+|(?<=":)\p{Zs}/gmu, (spaces) => " ".repeat(spaces.length))
    .trim();
  const block = findServers(parsePasted(text));
  if (isObject(block) && typeof (block.command ?? block.url) === "string") {
    throw badEntry(say("mcp.noName"), say("mcp.writeName"));
  }
  const entries = isObject(block) ? Object.entries(block) : [];
  if (entries.length === 0 || !entries.every(([name, entry]) => name.trim() && isObject(entry))) {
    throw badEntry(say("mcp.expectedServers"), say("mcp.example"));
  }

  settings.update(({ mcpServers }) =>
    entries.map(([name, entry]) => {
      checkName(name, Object.keys(mcpServers));
      return { path: ["mcpServers", name], value: check(name, entry as RawEntry) };
    }),
  );
}

/** Two names that give their tools the same names count as one. */
export function checkName(name: string, taken: string[]): void {
  const twin = taken.find((other) => prefixOf(other).toLowerCase() === prefixOf(name).toLowerCase());
  if (twin !== undefined) throw atField("name", badEntry(say("mcp.exists", { name: twin })), "taken");
}

/** Codex keeps its servers in TOML, and Goose and Continue keep theirs in YAML. */
function parsePasted(text: string): RawEntry {
  const start = text.replace(/^(?:\s*(?:#.*|---)\r?\n)*\s*/, "");
  const isToml = /^(?:\[\s*[\w"][^\n]*\]|[\w.-]+[ \t]*=)/.test(start);
  if (!isToml && !/^[\w-]+:/.test(start)) {
    return parseDocument(say("system.theText"), text.startsWith('"') ? `{${text}\n}` : text, AnyObject);
  }

  try {
    return AnyObject.parse(
      JSON.parse(JSON.stringify(isToml ? parseToml(text) : parseYaml(text, { logLevel: "error" }))),
    );
  } catch (error) {
    // The rest of the message quotes the text, which may hold a key.
    const [cause = ""] = messageOf(error).split(/:?\r?\n/);
    const place = error instanceof TomlError ? say("mcp.atLine", { line: error.line }) : "";
    throw badEntry(say("mcp.unreadable", { format: isToml ? "TOML" : "YAML", place, cause }));
  }
}

export type ServerChange = { json: string; base?: RawEntry } | { enabled: boolean };

export function changeServer(settings: Settings, name: string, change: ServerChange): void {
  settings.update(({ mcpServers }) => {
    const old = Object.hasOwn(mcpServers, name) ? mcpServers[name] : undefined;
    if (!old) throw noSuchServer(name);

    const path = ["mcpServers", name];
    if ("json" in change) {
      const current = mask(old);
      const wanted = parseDocument(say("system.theText"), change.json, AnyObject);
      const merged = mergeEdits(path, { base: change.base ?? current, wanted, current });
      return changesBetween(path, old, check(name, unmask(merged, old)));
    }
    return [
      { path: [...path, "enabled"], value: undefined },
      { path: [...path, "disabled"], value: change.enabled ? undefined : true },
    ];
  });
}

/** An entry with a mistake may hold an object among its words, which `String` refuses. */
function spell(value: unknown): string {
  return [value]
    .flat(Infinity)
    .map((part) => (isObject(part) ? JSON.stringify(part) : String(part)))
    .join();
}

/** People paste keys into `env` and `headers`, and under keys that belong to other apps. */
export function mask(entry: RawEntry, all = false): RawEntry {
  const hide = (key: string, value: unknown): unknown => {
    const sensitive = all || holdsValues(key);
    if (isObject(value)) return mask(value, sensitive);
    if ((sensitive || SECRET_NAME.test(key)) && !ONLY_VARIABLE.test(spell(value))) return MASK;

    const words = [value].flat();
    const masked = maskWords(words.map(spell)).map((word, place) => {
      const given = words[place];
      if (isObject(given)) return mask(given, sensitive);
      return word.includes(MASK) ? word : given;
    });
    return Array.isArray(value) ? masked : masked[0];
  };
  return Object.fromEntries(Object.entries(entry).map(([key, value]) => [key, hide(key, value)]));
}

function unmask(entry: RawEntry, old: unknown): RawEntry {
  const restore = (key: string, value: unknown): unknown => {
    const kept = isObject(old) ? old[key] : undefined;
    if (isObject(value)) return unmask(value, kept);
    if (value === MASK && kept !== undefined) return kept;

    const typed = [value].flat();
    const words = typed.map((word, place) => {
      if (!spell(word).includes(MASK)) return word;
      const saved = unmaskWord(typed.map(spell), place, [kept].flat().map(spell));
      if (saved === undefined) throw badEntry(say("mcp.noSavedValue", { key, word: spell(word) }));
      return saved;
    });
    return Array.isArray(value) ? words : words[0];
  };
  return Object.fromEntries(Object.entries(entry).map(([key, value]) => [key, restore(key, value)]));
}

export function noSuchServer(name: string): BelayError {
  const message = say("mcp.noServer", { name });
  return new BelayError({ layer: "usage", code: "NOT_FOUND", message, hint: say("mcp.listThem") });
}

function check(name: string, entry: RawEntry): RawEntry {
  try {
    const { url } = readEntry(entry);
    // One with a variable is checked when the server starts.
    if (url && !url.includes("${")) checkUrl(url);
    return entry;
  } catch (error) {
    const refusal = badEntry(say("system.at", { place: name, what: causeOf(error) }));
    refusal.failure.fields = toFailure(error).fields;
    throw refusal;
  }
}
