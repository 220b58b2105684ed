import { execFileSync } from "node:child_process";
import { truncateSync } from "node:fs";
import { expect, test } from "vitest";
import { hex, workbench } from "./bench.ts";

const PNG = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==",
  "base64",
);

test.each([
  ["CRLF and a mark", "\uFEFFé\r\nb\r\n", undefined],
  ["CR", "é\rb\r", undefined],
  ["UTF-16 LE", hex("FFFE E900 0D00 0A00 6200 0A00"), undefined],
  ["UTF-16 BE", hex("FEFF 00E9 000A 0062 000A"), undefined],
  ["UTF-32 named", hex("0000FEFF 000000E9 0000000A 00000062 0000000A"), "utf-32be"],
  ["a named encoding", hex("E9 0A 62 0A"), "windows-1252"],
])("a file with %s reads like a clean one", async (_, content, encoding) => {
  expect(await workbench({ f: content }).say("read", { path: "f", encoding })).toBe("é\nb\n");
});

test("bytes that are not UTF-8 are pointed out", async () => {
  const text = await workbench({ f: hex("D6D0 0A 78") }).say("read", { path: "f" });
  expect(text).toMatch(/\nx\n\n\[.*not valid utf-8.*"encoding"/);
});

test("a page says where it is, and an offset past the end is refused", async () => {
  const bench = workbench({ f: "1\n2\n3\n4", empty: "" });
  expect(await bench.say("read", { path: "f", offset: 2, limit: 2 })).toBe(
    "2\n3\n\n[Lines 2-3 of 4. Go on with offset=4.]",
  );
  expect(await bench.say("read", { path: "f", offset: 4 })).toBe("4");
  expect(await bench.say("read", { path: "empty" })).toBe("[The file is empty.]");
  await expect(bench.say("read", { path: "f", offset: 5 })).rejects.toThrow("ends at line 4");
});

test.each([
  ["many lines", `x${"\r\n".repeat(3000)}${`${"é".repeat(100)}\r\n`.repeat(2000)}`],
  ["an enormous line", `first\na${"😀".repeat(100_000)}\nlast`],
  ["a CRLF across two reads", `a\r\n${"x".repeat(256 * 1024 - 4)}\r\nb`],
])("following the notes gives the whole of a file with %s", async (_, content) => {
  const bench = workbench({ f: content });
  let whole = "";
  for (let next = {}; next; ) {
    const text = await bench.say("read", { path: "f", ...next });
    const note = /(?:\n\n\[Part|\n\[Lines).*offset=(\d+)(?: column=(\d+))?\.\]$/.exec(text);
    expect(Buffer.byteLength(text)).toBeLessThan(52_000);
    whole += text.slice(0, note?.index);
    next = note && { offset: Number(note[1]), column: Number(note[2] ?? 1) };
  }
  expect(whole).toBe(content.replaceAll("\r\n", "\n"));
});

test("the start of a file of 8 GB can be read", async () => {
  const bench = workbench({ f: "line\n".repeat(5000) });
  truncateSync(bench.at("f"), 8e9);
  expect(await bench.say("read", { path: "f" })).toContain("[Lines 1-2000 of a file of 8000000000 bytes.");
});

test("what is not a text file is named for what it is, without waiting", async () => {
  const bench = workbench({ binary: hex("0001") });
  execFileSync("mkfifo", [bench.at("pipe")]);

  await expect(bench.say("read", { path: "binary" })).rejects.toThrow("binary file");
  await expect(bench.say("read", { path: "." })).rejects.toThrow("is a folder");
  await expect(bench.say("read", { path: "nothing" })).rejects.toThrow("does not exist");
  await expect(bench.say("read", { path: "pipe" })).rejects.toThrow("is a pipe");
  await expect(bench.say("grep", { path: "pipe", pattern: "x" })).rejects.toThrow("is a pipe");
  await expect(bench.say("write", { path: "pipe", content: "" })).rejects.toThrow("is a pipe");
});

test.runIf(process.platform === "linux")("no call can be planned on Belay's own process", () => {
  expect(() => workbench().plan("read", { path: "/proc/self/environ" })).toThrow("do not open /proc");
});

test("an image is known by its content, and is sent only to a model that can see", async () => {
  const files = { "picture.txt": PNG, "words.png": "GIF is a format" };
  const seeing = workbench(files);
  const blind = await workbench(files, { images: false }).run("read", { path: "picture.txt" });

  const { images } = await seeing.run("read", { path: "picture.txt" });
  expect(images).toEqual([{ mimeType: "image/png", data: PNG.toString("base64") }]);
  expect(await seeing.say("read", { path: "words.png" })).toBe("GIF is a format");
  expect(blind).toEqual({ state: "completed", text: expect.stringContaining("cannot see images") });
});

test("a photo with a long header is still an image", async () => {
  const header = Buffer.concat([hex("0000 4E20"), Buffer.from("iCCP"), Buffer.alloc(20_004)]);
  const bench = workbench({ f: Buffer.concat([PNG.subarray(0, 33), header, PNG.subarray(33)]) });
  expect((await bench.run("read", { path: "f" })).images[0].mimeType).toBe("image/png");
});

test.each([
  ["1\n2\n3\n", { offset: -2 }, "2\n3\n\n[From line 2 to the end.]"],
  ["1\n2", { offset: -9 }, "1\n2\n\n[From line 1 to the end.]"],
  ["1\n2\n3", { offset: -2, limit: 1 }, "2\n\n[Lines 2-2 of 3. Go on with offset=3.]"],
  [`${"line\r\n".repeat(50_000)}last`, { offset: -1 }, "last\n\n[From line 50001 to the end.]"],
])("a negative offset counts from the end (%#)", async (f, args, text) => {
  expect(await workbench({ f }).say("read", { path: "f", ...args })).toBe(text);
});
