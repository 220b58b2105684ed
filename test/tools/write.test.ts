import { execFile, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import * as fs from "node:fs";
import { promisify } from "node:util";
import { applyPatch, parsePatch } from "diff";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { diffTexts } from "../../src/host/tools/files/diff.ts";
import { MAX_FILE_BYTES, recoverWrite, temporaryName } from "../../src/host/tools/files/save.ts";
import { execution, hex, workbench } from "./bench.ts";

const sha256 = (text) => createHash("sha256").update(text).digest("hex");
const prepareWrite = (bench, path, content = "new\n") => bench.plan("write", { path, content }).prepare();

test("preparing changes nothing; running makes the folders and the file", async () => {
  const bench = workbench();
  const { preview, evidence, run } = await prepareWrite(bench, "a/b/f");

  expect(preview).toEqual({ kind: "diff", path: bench.at("a/b/f"), patch: "@@ -0,0 +1,1 @@\n+new\n", created: true });
  expect(evidence).toMatchObject({ before: null, after: sha256("new\n") });
  expect(fs.readdirSync(bench.at("."))).toEqual([]);

  await run(execution());
  expect(fs.readdirSync(bench.at("a/b"))).toEqual(["f"]);
  expect(bench.text("a/b/f")).toBe("new\n");
});

test.each([
  ["a mark and CRLF", "\uFEFFa\r\n", { content: "x\ny\n" }, "\uFEFFx\r\ny\r\n"],
  ["a mark that is typed again", "\uFEFFa", { content: "\uFEFFx" }, "\uFEFFx"],
  ["mixed line ends", "a\r\nb\nc\r\n", { content: "a\nx\nb\nc\n" }, "a\r\nx\r\nb\nc\r\n"],
  ["UTF-16", hex("FFFE 6100"), { content: "é" }, hex("FFFE E900")],
  ["a named encoding", hex("D6D0"), { content: "文", encoding: "gbk" }, hex("CEC4")],
  ["a conversion to UTF-8", hex("FFFE 6100"), { content: "é", encoding: "UTF8" }, "é"],
  ["a conversion to LF", "a\r\n", { content: "a\n", lineEnds: "lf" }, "a\n"],
])("writing over a file respects %s", async (_, before, args, after) => {
  const bench = workbench({ f: before });
  await bench.run("write", { path: "f", ...args });
  expect(bench.bytes("f")).toEqual(Buffer.from(after));
});

test("a file's unknown encoding is not silently changed", async () => {
  const bench = workbench({ legacy: hex("D6D0"), wide: hex("6100") });
  await expect(prepareWrite(bench, "legacy", "中")).rejects.toThrow("not valid UTF-8");
  await expect(prepareWrite(bench, "wide")).rejects.toThrow("UTF-16 without");
});

test("mode and owner are kept, and a link stays a link", async () => {
  const bench = workbench({ f: "old" });
  if (process.getuid() === 0) fs.chownSync(bench.at("f"), 1234, 4321);
  fs.chmodSync(bench.at("f"), 0o2775);
  fs.symlinkSync("f", bench.at("link"));
  const { mode, uid, gid } = fs.statSync(bench.at("f"));

  await bench.edit("link", "old", "new");

  expect(fs.statSync(bench.at("f"))).toMatchObject({ mode, uid, gid });
  expect(fs.readlinkSync(bench.at("link"))).toBe("f");
  expect(bench.text("f")).toBe("new");
});

test("access lists and extended attributes are kept", async ({ skip }) => {
  const bench = workbench({ f: "old" });
  const python = (code) => spawnSync("python3", ["-c", `import os\n${code}`], { cwd: bench.at("."), encoding: "utf8" });
  // The owner, user 1234, the group, the mask and others.
  const acl = "02000000 01000600ffffffff 02000400d2040000 04000000ffffffff 10000400ffffffff 20000000ffffffff";
  const set = python(`os.setxattr("f", "user.tag", b"red")
os.setxattr("f", "system.posix_acl_access", bytes.fromhex("${acl}"))`);
  skip(set.status !== 0, "This needs Python, and a Linux file system with access lists");

  await bench.edit("f", "old", "new");

  const { stdout } = python('print(os.getxattr("f", "user.tag"), os.getxattr("f", "system.posix_acl_access").hex())');
  expect([bench.text("f"), stdout]).toEqual(["new", `b'red' ${acl.replaceAll(" ", "")}\n`]);
});

test("of the edits of several processes, each is either in the file or refused", async () => {
  const bench = workbench({ f: "END" });
  const program = `
    import { editTool } from ${JSON.stringify(new URL("../../src/host/tools/files/edit.ts", import.meta.url))};
    const { own, workspace } = JSON.parse(process.argv[1]);
    const boundary = { own, workspace, folders: [workspace], hidden: [], lent: [] };
    for (let n = 0; n < 60; n++) {
      const id = process.pid + "-" + n;
      const args = { path: "f", edits: [{ oldText: "END", newText: id + "\\nEND" }] };
      const { run } = await editTool.plan(args, { boundary }).prepare();
      await run({ id, signal: new AbortController().signal }).then(
        () => console.log(id),
        (error) => { if (!error.message.includes("changed after")) throw error; },
      );
    }`;
  const args = ["--input-type=module", "-e", program, JSON.stringify(bench.boundary)];
  const results = await Promise.all([1, 2, 3].map(() => promisify(execFile)(process.execPath, args, { env: {} })));

  const reported = results.flatMap(({ stdout }) => stdout.split("\n").filter(Boolean));
  expect(reported.length).toBeGreaterThan(10);
  expect(bench.text("f").split("\n").sort()).toEqual([...reported, "END"].sort());
});

test("a write does not reach through a hard link, and says so", async () => {
  const bench = workbench({ "../outside": "old" });
  fs.linkSync(bench.at("../outside"), bench.at("f"));

  expect((await bench.edit("f", "old", "new")).text).toContain("hard links keep the old content");
  expect([bench.text("f"), bench.text("../outside")]).toEqual(["new", "old"]);
});

test("read-only and oversized files, and folders, are refused", async () => {
  const bench = workbench({ locked: "old", huge: "", "folder/f": "" });
  fs.chmodSync(bench.at("locked"), 0o444);
  fs.truncateSync(bench.at("huge"), MAX_FILE_BYTES + 1);

  await expect(prepareWrite(bench, "locked")).rejects.toThrow("read-only");
  await expect(prepareWrite(bench, "huge")).rejects.toThrow("over 32 MB");
  await expect(prepareWrite(bench, "folder")).rejects.toThrow("is a folder");
  await expect(prepareWrite(bench, "locked/f")).rejects.toThrow("not a directory");
});

test.each(["f", "absent"])("a file that changed after the preview is left alone: %s", async (name) => {
  const bench = workbench({ f: "old" });
  const { run, basis } = await prepareWrite(bench, name);
  bench.put(name, "theirs");

  await expect(run(execution())).rejects.toThrow("changed after");
  expect(bench.text(name)).toBe("theirs");
  expect((await prepareWrite(bench, name)).basis).not.toBe(basis);
});

test("of writes that run at once, only one can succeed", async () => {
  const bench = workbench({ f: "old" });
  const prepared = await Promise.all([0, 1, 2, 3, 4, 5].map((n) => prepareWrite(bench, "f", `${n}`)));
  const results = await Promise.allSettled(prepared.map(({ run }) => run(execution())));

  expect(results.flatMap(({ status }, n) => (status === "fulfilled" ? [`${n}`] : []))).toEqual([bench.text("f")]);
  expect(fs.readdirSync(bench.at("."))).toEqual(["f"]);
});

test("a stopped call writes nothing", async () => {
  const bench = workbench();
  const { run } = await prepareWrite(bench, "f");
  expect((await run(execution(AbortSignal.abort()))).state).toBe("canceled");
  expect(fs.existsSync(bench.at("f"))).toBe(false);
});

test.each([
  ["write", { path: "sub/f", content: "new" }, "sub"],
  ["write", { path: "sub/f", content: "new" }, "sub/f"],
  ["write", { path: "sub/deep/er", content: "new" }, "sub"],
  ["read", { path: "sub/f" }, "sub"],
  ["read", { path: "sub/f" }, "sub/f"],
  ["grep", { path: "sub", pattern: "old" }, "sub"],
  ["find", { path: "sub", pattern: "*" }, "sub"],
  ["ls", { path: "sub" }, "sub"],
])("%s %j is refused once %s has been swapped for a link", async (tool, args, swapped) => {
  const bench = workbench({ "sub/f": "old", "../outside/sub/f": "old" });
  const { run } = await bench.plan(tool, args).prepare();
  fs.rmSync(bench.at(swapped), { recursive: true });
  fs.symlinkSync(bench.at(`../outside/${swapped}`), bench.at(swapped));

  await expect(run(execution())).rejects.toThrow("now leads elsewhere");
  expect(fs.readdirSync(bench.at("../outside/sub"))).toEqual(["f"]);
  expect(bench.text("../outside/sub/f")).toBe("old");
});

test("after a crash the hashes tell what happened, and the temporary file goes", async () => {
  const bench = workbench({ f: "old", [temporaryName("f", "call")]: "ne" });
  const { evidence, run } = await prepareWrite(bench, "f");

  expect(await recoverWrite(evidence, "call")).toBe("not_started");
  expect(fs.readdirSync(bench.at("."))).toEqual(["f"]);
  await run(execution());
  expect(await recoverWrite(evidence, "call")).toBe("completed");
  bench.put("f", "theirs");
  expect(await recoverWrite(evidence, "call")).toBe("indeterminate");
  expect(await recoverWrite((await prepareWrite(bench, "no/folder")).evidence, "call")).toBe("not_started");
});

test("the preview's patch turns the old text into the new", async () => {
  const text = fc.string({ unit: fc.constantFrom("a", "b\n", "c\n", "\n"), maxLength: 20, size: "max" });
  await fc.assert(
    fc.asyncProperty(text, text, text, text, async (left, old, fresh, right) => {
      const before = `${left}${old}${right}`;
      const after = `${left}${fresh}${right}`;
      expect(applyPatch(before, (await diffTexts(before, after)).patch)).toBe(after);
    }),
    {
      seed: 13,
      numRuns: 500,
      examples: [
        ["", "", "a", ""],
        ["", "a", "", ""],
      ],
    },
  );
});

test("a huge change gets a short, valid patch and a note", async () => {
  const lines = (word) => Array.from({ length: 100_000 }, (_, n) => `${word} ${n}\n`).join("");
  const { preview } = await prepareWrite(workbench({ f: lines("old") }), "f", lines("new"));

  expect(parsePatch(preview.patch)[0].hunks[0].lines).toHaveLength(4000);
  expect(preview.patch).toContain("-old 999\n+new 0\n");
  expect(preview.note).toMatch(/longer removal.*goes on beyond/);
});
