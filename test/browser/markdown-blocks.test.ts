import { expect, test } from "vitest";
import { splitBlocks } from "../../src/protocol/markdown-blocks.ts";

const texts = (markdown) => splitBlocks(markdown).map(({ kind, text }) => `${kind}: ${text.trimEnd()}`);

test("paragraphs part, while a loose list and the fences inside it stay whole", () => {
  const list = "1. one\n\n   ```\n   a\n\n   b\n   ```\n\n2. two";
  expect(texts(`# Title\n\n${list}\n\nAfter`)).toEqual([`prose: # Title\n\n${list}`, "prose: After"]);
});

test("a fence ends only at one as long, with any line ends", () => {
  expect(texts("Look:\r\n````md\r\n```\r\n\r\nx\r\n````\r\nEnd")).toEqual([
    "prose: Look:",
    "code: ```\n\nx",
    "prose: End",
  ]);
});

test("an unfinished fence is code, and inline code is not", () => {
  expect(splitBlocks("```a``` b\n\n```ts\nlet")).toMatchObject([
    { kind: "prose" },
    { kind: "code", language: "ts", text: "let", closed: false },
  ]);
});

test("a formula on lines of its own is no list or heading, and an unfinished one is prose", () => {
  expect(texts("So:\n$$\na\n=\n- b\n$$\n\\[\nc")).toEqual(["prose: So:", "code: a\n=\n- b", "prose: \\[\nc"]);
});
