import { existsSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { cutOutput, MAX_BYTES, Output } from "../../src/host/tools/output.ts";

function options(keep = "ends") {
  const root = mkdtempSync(join(tmpdir(), "belay-output-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  return { folder: join(root, "output"), id: "call", keep };
}

const numbered = (count) => Array.from({ length: count }, (_, index) => `${index + 1}\n`).join("");

test.each(["", numbered(2000), "x".repeat(MAX_BYTES)])("short output %# is whole and makes no file", async (text) => {
  const where = options();
  expect(await cutOutput(text, where)).toEqual({ text });
  expect(existsSync(where.folder)).toBe(false);
});

test("long output keeps its ends for the model and all of it on disk", async () => {
  const output = new Output(options());
  for (let line = 1; line <= 30000; line++) output.write(`${line}\n`);
  const { text, outputFile } = await output.result();

  expect(text).toMatch(/^1\n.*\n500\n\[Cut here: \d+ bytes from line 501 on, of 30000 lines.*\]\n28501\n.*\n30000\n$/s);
  expect(text).toContain(outputFile);
  expect(readFileSync(outputFile, "utf8")).toBe(numbered(30000));
});

test("the head alone can be kept", async () => {
  const { text } = await cutOutput(numbered(2001), options("head"));
  expect(text).toMatch(/\n2000\n\[Cut here: 5 bytes[^\n]*\]$/);
});

test.each(["", "a", "ab", "abc"])("no character is split, with padding %j", async (padding) => {
  const { text } = await cutOutput(padding + "😀".repeat(40000) + padding, options());
  expect(text).not.toContain("\uFFFD");
  expect(Buffer.byteLength(text)).toBeGreaterThan(MAX_BYTES - 8);
  expect(Buffer.byteLength(text)).toBeLessThan(MAX_BYTES + 400);
});

test("a writer is held back, and the disk takes no more than the cap", async () => {
  const output = new Output({ ...options(), maxSavedBytes: 100_000 });
  expect(output.write(Buffer.alloc(1_000_000, "x"))).toBe(false);
  output.write("\nthe end");
  const { text, outputFile } = await output.result();

  expect(statSync(outputFile).size).toBe(100_000);
  expect(text).toMatch(/Only the first 100000 bytes were saved.*the end$/s);
});

test("a disk that takes nothing is reported", async () => {
  const where = options();
  writeFileSync(where.folder, "");
  expect(await cutOutput(numbered(3000), where)).toEqual({ text: expect.stringContaining("could not be saved") });
});
