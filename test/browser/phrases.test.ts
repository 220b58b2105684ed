import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { nameAmong } from "../../src/client/text/folder-names.ts";
import { invalidInput } from "../../src/host/base/config/invalid-input.ts";
import { parseDocument } from "../../src/host/base/config/json-file.ts";
import { diagnose } from "../../src/host/observe/diagnostics/diagnose.ts";
import { Config, rulesForTools } from "../../src/protocol/config.ts";
import { Failure, notFound, toFailure } from "../../src/protocol/failure.ts";
import { CHINESE as chinese } from "../../src/protocol/phrases/chinese.ts";
import { ENGLISH } from "../../src/protocol/phrases/english.ts";
import { type Catalogue, fill, type Phrased } from "../../src/protocol/phrases/fill.ts";
import { mapText, say, sentences, textIn, worded } from "../../src/protocol/phrases/say.ts";

const SOURCE = join(import.meta.dirname, "../../src");

function wordingsOf(catalogue: Catalogue): Map<string, string> {
  const entries = Object.entries(catalogue).flatMap(([subject, wordings]) =>
    Object.entries(wordings).map(([name, wording]) => [`${subject}.${name}`, wording] as const),
  );
  return new Map(entries);
}

/** Without those that only choose an English plural. */
const slotsOf = (wording = "") => [...new Set(wording.match(/(?<=(?<!\$)\{)\w+(?=[|}])/g))].sort().join();

test("each Chinese wording shows the values that its English shows", () => {
  const given = wordingsOf(chinese);
  const differing = [...wordingsOf(ENGLISH)].filter(([code, wording]) => slotsOf(wording) !== slotsOf(given.get(code)));

  // These give examples of what to type, and have their own in Chinese.
  expect(differing.map(([code]) => code)).toEqual(["approvals.notAHost", "away.addTime", "away.tryExamples"]);
});

test("each wording is in use", () => {
  const files = globSync(join(SOURCE, "{extensions,host,protocol}/**/*.ts"));
  const sources = files.map((file) => readFileSync(file, "utf8").replace(/EXPECTED(\.\w+)/g, '"expected$1"'));
  const named = new Set(sources.flatMap((source) => source.match(/(?<=")\w+\.\w+(?=")/g) ?? []));
  const byKind = new RegExp(
    [
      /changes\.\w+Entry|system\.(skill|template|tool|command|flag|route)|exported\.[A-Z]\w+|skills\.office/,
      /approvals\.(open|snapshot|click|type|press|screenshot|console|list|read|stop|add|replace|remove|user|project)/,
    ]
      .map(({ source }) => `^(${source})$`)
      .join("|"),
  );

  expect([...wordingsOf(ENGLISH).keys()].filter((code) => !named.has(code) && !byKind.test(code))).toEqual([]);
});

test("a failure keeps its English for programs, and is worded in Chinese after it has been stored", () => {
  const { failure } = notFound(say("conversations.notFound", { id: "a{b}$&" }), say("system.tryAgain"));
  const { message, action, phrases = {} } = diagnose(Failure.parse(JSON.parse(JSON.stringify(failure))));

  expect([message, action]).toEqual(["There is no conversation a{b}$&.", "Try again."]);
  expect(Object.entries(phrases).map(([name, phrase]) => [name, fill(chinese, phrase)])).toEqual([
    ["message", "没有对话 a{b}$&。"],
    ["action", "请重试。"],
  ]);
});

test("a phrase does not outlive its text, and a key is hidden in its values too", () => {
  const told = worded({ message: sentences(say("agents.failed", { name: "x", cause: "bad key s3cret" }), "Sorry.") });
  const hidden = worded({ message: mapText(textIn(told, "message"), (words) => words.replace("s3cret", "[key]")) });

  expect(worded({ ...told, message: "Other words" }).phrases).toBeUndefined();

  const { phrases: _, ...plain } = told;
  expect(told).toEqual(plain);
  expect({ ...told, message: "Other words" }).not.toEqual({ ...plain, message: "Other words" });
  expect(hidden.message).toBe("x failed: bad key [key] Sorry.");
  expect(JSON.stringify(hidden)).not.toContain("s3cret");
});

test.each([
  { code: "later.release" },
  { code: "constructor.name" },
  { code: "conversations.notFound" },
  { code: "system.sentences", values: { parts: ["Known", { code: "system.unknown" }] } },
])("$code from another release has no wording, so the page shows the stored English", (phrase) => {
  expect(fill(chinese, phrase)).toBeUndefined();
});

test("folders of one name are told apart by as little of their paths as it takes", () => {
  const folders = ["/a/proj", "/b/proj", "/c/x/app", "/d/x/app", "/lib", "/e/lib", "/f/alone", "C:\\g\\proj", "/"];

  expect(folders.map(nameAmong(folders))).toEqual([
    ...["a/proj", "b/proj", "c/x/app", "d/x/app", "/lib", "e/lib", "alone", "g/proj", "/"],
  ]);
});

function inChinese(fields: Phrased, name: string) {
  return fill(chinese, JSON.parse(JSON.stringify(fields)).phrases[name]);
}

test.each([
  ['{ "defaultModel": "m1" }', "defaultModel：应为“服务商/模型”"],
  ['{ "rules": [{ "tool": "bsh", "decision": "deny" }] }', "rules[0].tool：应为 *、bash、host"],
  ['{ "rules": [{ "tool": "host", "match": "a b", "decision": "deny" }] }', "应为“主机”或“主机:端口”"],
  ['{ "routes": { "a/b": {} } }', "不含斜杠的名称"],
  ['{ "routes": { "a": { "baseUrl": "ftp://x" } } }', "应为以 http:// 或 https:// 开头的地址"],
  ['{ "channels": { "a": { "type": "webhook" } } }', "应为接收消息的地址"],
  ['{ "search": { "type": "searxng" } }', "应为你的 SearXNG 服务器的地址"],
])("the cause of the mistake in %s is worded in Chinese", (text, cause) => {
  const schema = Config.extend({ rules: rulesForTools(["bash"]) });
  let failure: Failure | undefined;
  try {
    parseDocument("config.json", text, schema);
  } catch (error) {
    failure = toFailure(error);
  }

  expect(inChinese(failure, "message")).toContain(cause);
});

test("what zod would word by itself has a phrase too", () => {
  const schema = z.strictObject({
    a: z.string().regex(/^x$/),
    b: z.uuid(),
    c: z.union([z.number(), z.boolean()]),
    d: z.number().refine(() => false),
  });
  const { error } = schema.safeParse({ a: "y", b: "y", c: "y", d: 1, e: 1 }, { reportInput: true });
  const { failure } = invalidInput(error.issues);

  expect(failure.message).toContain("C: expected a number, or expected true or false.");
  expect(inChinese(failure, "message").match(/[a-z]{2,}/g)).toEqual(["uuid", "true", "false"]);
});

test("the page describes the built-in skill as its own file does", () => {
  expect(readFileSync(join(SOURCE, "skills/office/SKILL.md"), "utf8")).toContain(
    `description: ${ENGLISH.skills.office}\n`,
  );
});
