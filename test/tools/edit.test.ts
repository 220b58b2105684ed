import * as fc from "fast-check";
import iconv from "iconv-lite";
import { expect, test } from "vitest";
import { hex, workbench } from "./bench.ts";

test.each([
  ["CRLF", "a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"],
  ["CRLF, typed as such", "a\r\nb\r\n", "a\r\nb", "x\r\ny", "x\r\ny\r\n"],
  ["CRLF, one line made two", "a\r\nb", "b", "b\nc", "a\r\nb\r\nc"],
  ["CRLF, a match that starts at a line end", "a\r\nb\r\n", "\nb", "", "a\r\n"],
  ["mixed line ends", "a\r\nb\nc\r\nd\n", "a\nb\nc\nd", "A\nb\nc\nD", "A\r\nb\nc\r\nD\n"],
  ["CR", "a\rb\r", "a\nb", "a\nx\nb", "a\rx\rb\r"],
  ["a CR within a line", "1%\r2%\nb\n", "b", "b\nc", "1%\r2%\nb\nc\n"],
  ["no last line end", "a\nb", "a", "x", "x\nb"],
  ["a byte-order mark", "\uFEFFa\n", "a", "x", "\uFEFFx\n"],
  ["signs that patterns use", "a.*(b", ".*(", "$&$1", "a$&$1b"],
])("an edit is exact with %s", async (_, before, oldText, newText, after) => {
  const bench = workbench({ f: before });
  await bench.edit("f", oldText, newText);
  expect(bench.text("f")).toBe(after);
});

test.each([
  ["GBK, unnamed", "D6D0 0A 78", "y", undefined, "D6D0 0A 79"],
  ["GBK, named", "D6D0 0A 78", "文", "gbk", "D6D0 0A CEC4"],
  ["Shift-JIS with an x as a second byte", "8378 78", "y", "shift_jis", "8378 79"],
  ["UTF-16 LE", "FFFE 7800 0D00 0A00", "é\n", undefined, "FFFE E900 0D00 0A00 0D00 0A00"],
  ["UTF-16 BE", "FEFF 4E2D 0078", "y", undefined, "FEFF 4E2D 0079"],
  ["UTF-32, named", "FFFE0000 61000000 78000000", "y", "utf-32", "FFFE0000 61000000 79000000"],
  ["UTF-16 without a mark, named", "6100 7800", "y", "utf-16le", "6100 7900"],
])("the other bytes stay in %s", async (_, before, newText, encoding, after) => {
  const bench = workbench({ f: hex(before) });
  await bench.edit("f", "x", newText, { encoding });
  expect(bench.bytes("f")).toEqual(hex(after));
});

test.each([
  ["half a Shift-JIS character", hex("8378"), "x", "y", undefined, "middle of a character"],
  ["non-ASCII text for an unknown encoding", hex("D6D00A78"), "x", "é", undefined, "not valid UTF-8"],
  ["a character that the encoding lacks", hex("E90A78"), "x", "中", "latin1", '"中" cannot be stored in latin1'],
  ["the wrong encoding", hex("FF0A78"), "x", "y", "shift_jis", "would not survive"],
  ["an unknown encoding", "x", "x", "y", "klingon", "is unknown"],
  ["UTF-32 that is not named", hex("FFFE0000 78000000"), "x", "y", undefined, "UTF-32"],
  ["a binary file", hex("0078"), "x", "y", undefined, "binary"],
  [
    "other indentation",
    "z\n\tif (a)\n\t\tb\n",
    "  if (a)\n    b",
    "c",
    undefined,
    "Line 2 differs from it only in whitespace",
  ],
  ["other quotes", "it’s", "it's", "c", undefined, '"it’s"'],
  ["a later line that differs", "z\none\ntwo\n", "one\nthree", "c", undefined, "first line is at line 2"],
  ["an edit already made", "z\nnew\n", "old", "new", undefined, "already at line 2"],
  ["several matches", "x\r\ny\r\nx\r\n", "x", "c", undefined, "2 places, at lines 1, 3"],
  ["matches that overlap each other", "aaa", "aa", "c", undefined, "2 places"],
  ["no change", "x", "x", "x", undefined, "no change"],
  ["half a character", "😀", "\uD83D", "x", undefined, "surrogate"],
  ["an empty file", "", "x", "y", undefined, "The file is empty"],
])("an edit is refused with the cause: %s", async (_, before, oldText, newText, encoding, cause) => {
  const bench = workbench({ f: before });
  await expect(bench.edit("f", oldText, newText, { encoding })).rejects.toThrow(cause);
  expect(bench.bytes("f")).toEqual(Buffer.from(before));
});

test("several edits are matched against the original, and are made all or none", async () => {
  const bench = workbench({ f: "one\r\ntwo\r\n" });
  const edit = (...pairs) =>
    bench.run("edit", { path: "f", edits: pairs.map(([oldText, newText]) => ({ oldText, newText })) });

  await expect(edit(["one", "1"], ["six", "6"])).rejects.toThrow("edits[1].oldText was not found");
  await expect(edit(["one\nt", "1"], ["two", "2"])).rejects.toThrow("overlap at line 2");
  await edit(["two", "one"], ["one\n", "two\n\n"]);
  expect(bench.text("f")).toBe("two\r\n\r\none\r\n");
});

test("bytes outside the match never change, whatever the encoding and line ends", async () => {
  const bench = workbench();
  const text = fc.string({ unit: fc.constantFrom("a", " ", "\\", "中", "表", "\n", "\r\n"), maxLength: 12 });
  const forms = fc.constantFrom(
    ["utf-8", ""],
    ["utf-8", "efbbbf"],
    ["utf-16be", "feff"],
    ["gbk", ""],
    ["shift_jis", ""],
  );
  const flat = (part) => part.replaceAll("\r\n", "\n");

  await fc.assert(
    fc.asyncProperty(forms, text, text, text, text, async ([encoding, mark], left, old, fresh, right) => {
      const head = Buffer.concat([hex(mark), iconv.encode(left, encoding)]);
      const tail = iconv.encode(right, encoding);
      bench.put("f", Buffer.concat([head, iconv.encode(`<${old}>`, encoding), tail]));

      await bench.edit("f", flat(`<${old}>`), flat(`(${fresh})`), mark ? {} : { encoding });

      const bytes = bench.bytes("f");
      expect(bytes.subarray(0, head.length)).toEqual(head);
      expect(bytes.subarray(bytes.length - tail.length)).toEqual(tail);
      const middle = iconv.decode(bytes.subarray(head.length, bytes.length - tail.length), encoding);
      expect(flat(middle)).toBe(flat(`(${fresh})`));
    }),
    { seed: 11, numRuns: 100 },
  );
});

test("among arbitrary bytes, an edit changes only its own", async () => {
  const bench = workbench();
  const noise = fc.uint8Array({ min: 1, maxLength: 30 }).map((bytes) => Buffer.from(bytes));

  await fc.assert(
    fc.asyncProperty(noise, noise, async (left, right) => {
      const around = (word) => Buffer.concat([Buffer.from("#"), left, Buffer.from(word), right]);
      bench.put("f", around(" old"));
      await bench.edit("f", "old", "newer");
      expect(bench.bytes("f")).toEqual(around(" newer"));
    }),
    { seed: 12, numRuns: 100 },
  );
});
