import { expect, test } from "vitest";
import { files as firstEnglish } from "../../src/client/text/catalogues/en.ts";
import { files as englishForms } from "../../src/client/text/catalogues/en-forms.ts";
import { files as firstChinese } from "../../src/client/text/catalogues/zh.ts";
import { files as chineseForms } from "../../src/client/text/catalogues/zh-forms.ts";
import { matchLanguage } from "../../src/client/text/languages.ts";

const english = { ...firstEnglish, ...englishForms };
const chinese = { ...firstChinese, ...chineseForms };

function flatten(tree: object, prefix = ""): [string, string][] {
  return Object.entries(tree).flatMap(([key, value]) =>
    typeof value === "string" ? [[prefix + key, value]] : flatten(value, `${prefix}${key}.`),
  );
}

const textsOf = (files: Record<string, object>) => Object.values(files).flatMap((file) => flatten(file));

/** Each key with its placeholders. */
function outline(texts: [string, string][]) {
  return texts.map(([key, text]) => [key, ...new Set(text.match(/(?<={{)\w+/g)?.sort())].join(" "));
}

test("both languages have the same keys, with the same placeholders", () => {
  // Chinese has no singular.
  const wanted = outline(textsOf(english).filter(([key]) => !key.endsWith("_one")));
  const given = outline(textsOf(chinese));

  expect(wanted.length).toBeGreaterThan(300);
  expect({
    missingInChinese: wanted.filter((line) => !given.includes(line)),
    missingInEnglish: given.filter((line) => !wanted.includes(line)),
  }).toEqual({ missingInChinese: [], missingInEnglish: [] });
});

test("an English plural has both of its forms", () => {
  const keys = textsOf(english).map(([key]) => key);
  const stems = (form: string) => keys.filter((key) => key.endsWith(form)).map((key) => key.slice(0, -form.length));

  expect(stems("_one").sort()).toEqual(stems("_other").sort());
});

test.each([
  [["zh-CN", "en"], "zh-CN"],
  [["fr", "ZH-Hans-SG", "en"], "zh-CN"],
  [["en-GB", "zh"], "en"],
  [["de"], "en"],
  [[], "en"],
])("a browser that asks for %j gets %s", (wanted, language) => {
  expect(matchLanguage(wanted)).toBe(language);
});
