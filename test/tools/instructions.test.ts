import { mkdirSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { MAX_INSTRUCTION_BYTES, readInstructions } from "../../src/host/tools/files/instructions.ts";
import { english } from "../../src/protocol/phrases/say.ts";
import { workbench } from "./bench.ts";

async function read(...args: Parameters<typeof readInstructions>) {
  const { files, warnings } = await readInstructions(...args);
  return { files, warnings: warnings.map(english) };
}

test("a repository's instructions come outermost first, however they were saved", async () => {
  const bench = workbench({ "../AGENTS.md": "above", ".git": "gitdir: x", "agents.MD": "\uFEFFouter\r\n" });
  bench.put("a/b/AGENTS.md", Buffer.from("\uFEFFinner", "utf16le"));

  expect(await read({ ...bench.boundary, workspace: bench.at("a/b") })).toEqual({
    files: [
      { path: bench.at("agents.MD"), content: "outer\n" },
      { path: bench.at("a/b/AGENTS.md"), content: "inner" },
    ],
    warnings: [],
  });
});

test("Claude's other places count, and so does the Markdown that a file names, if it may be read", async () => {
  const bench = workbench({
    "CLAUDE.md": "@AGENTS.md\r\n@docs/a.md\r\n",
    "AGENTS.md": "Not `@code.md`, me@code.md, @.env, @gone.md or @../notes.md.",
    "CLAUDE.local.md": "mine",
    ".claude/CLAUDE.md": "team",
    "docs/a.md": "See @b.md.",
    "docs/b.md": "Back to @../CLAUDE.md",
    "code.md": "unread",
    ".env": "unread",
    "../notes.md": "unread",
  });
  const { files, warnings } = await read(bench.boundary);

  const names = [".claude/CLAUDE.md", "AGENTS.md", "docs/a.md", "docs/b.md", "CLAUDE.local.md"];
  expect(files.map(({ path }) => path)).toEqual(names.map((name) => bench.at(name)));
  expect(warnings).toEqual([expect.stringMatching(/notes.md was skipped.*outside/)]);
});

test("outside a repository only the workspace counts, and a link within it is followed", async () => {
  const bench = workbench({ "../AGENTS.md": "above", "rules.md": "rules" });
  symlinkSync("rules.md", bench.at("AGENTS.md"));
  expect((await read(bench.boundary)).files).toEqual([{ path: bench.at("AGENTS.md"), content: "rules" }]);
});

test.each([
  ["../notes", {}, "outside"],
  ["../.ssh/key", { "../.git": "" }, "may not read"],
])("a link to %s is skipped with a warning", async (target, files, cause) => {
  const bench = workbench({ ...files, [target]: "private" });
  symlinkSync(target, bench.at("AGENTS.md"));
  expect(await read(bench.boundary)).toEqual({ files: [], warnings: [expect.stringContaining(cause)] });
});

test("a long file is cut and a folder is skipped, each with a warning", async () => {
  const bench = workbench({ ".git": "", "a/AGENTS.md": "rule\n".repeat(200_000) });
  mkdirSync(bench.at("AGENTS.md"));
  const { files, warnings } = await read({ ...bench.boundary, workspace: bench.at("a") });

  expect(files[0].content).toBe("rule\n".repeat(MAX_INSTRUCTION_BYTES / 5));
  expect(warnings).toEqual([expect.stringContaining("is a folder"), expect.stringContaining("over 64 KB")]);
});

test.each([
  ["Windows-1252", Buffer.from("a\ncaf\xe9", "latin1"), 2],
  ["UTF-16 without a mark", Buffer.from("rule", "utf16le"), 1],
  ["UTF-32", Buffer.from("fffe000061000000", "hex"), 1],
])("a file in %s is skipped, and the warning names the line", async (_, bytes, line) => {
  expect(await read(workbench({ "AGENTS.md": bytes }).boundary)).toEqual({
    files: [],
    warnings: [expect.stringContaining(`is not UTF-8 text (line ${line}); save it as UTF-8`)],
  });
});

test("AGENTS.override.md takes the place of its own folder's AGENTS.md, unless it is empty", async () => {
  const bench = workbench({ ".git": "", "AGENTS.md": "outer", "AGENTS.override.md": "", "a/AGENTS.md": "replaced" });
  bench.put("a/AGENTS.override.md", "mine");
  const { files } = await read({ ...bench.boundary, workspace: bench.at("a") });
  expect(files.map(({ content }) => content)).toEqual(["outer", "mine"]);
});
