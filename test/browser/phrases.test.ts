import { globSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { nameAmong } from "../../src/client/text/folder-names.ts";
import { diagnose } from "../../src/host/observe/diagnostics/diagnose.ts";
import { Failure, notFound } from "../../src/protocol/failure.ts";
import { ENGLISH } from "../../src/protocol/phrases/english.ts";
import { type Catalogue, fill } from "../../src/protocol/phrases/fill.ts";
import { mapText, say, sentences, textIn, worded } from "../../src/protocol/phrases/say.ts";

const SOURCE = join(import.meta.dirname, "../../src");

const chinese: Catalogue = {};
for (const file of globSync(join(SOURCE, "protocol/phrases/zh/*.ts"))) {
  Object.assign(chinese, await import(`../../src/protocol/phrases/zh/${basename(file, ".ts")}.ts`));
}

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
  const files = globSync(join(SOURCE, "{host,protocol}/**/*.ts"));
  const named = new Set(files.flatMap((file) => readFileSync(file, "utf8").match(/(?<=")\w+\.\w+(?=")/g) ?? []));
  const byKind = /^changes\.\w+Entry$|^system\.(skill|template|tool|command|flag|route)$/;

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
