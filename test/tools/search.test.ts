import { execFileSync } from "node:child_process";
import { readFileSync, rmSync, symlinkSync } from "node:fs";
import { open } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { execution, hex, workbench } from "./bench.ts";

test.each([{}, { ".git/config": "hit" }])("ignored files and links are left out, dotfiles are not: %j", async (git) => {
  const ignored = { ".gitignore": "\uFEFF*.log\r\nbuild/\r\n", "src/a.log": "hit", "build/b": "hit" };
  const bench = workbench({ ...git, ...ignored, ".env": "hit", "src/c": "hit", "../outside/d": "hit" });
  bench.put("../.gitignore", "*");
  symlinkSync("../outside", bench.at("link"));

  expect(await bench.say("find", { pattern: "*" })).toBe(".env\n.gitignore\nsrc/c");
  expect(await bench.say("grep", { pattern: "hit", glob: "*" })).toBe(".env:1: hit\nsrc/c:1: hit");
  expect(await bench.say("find", { pattern: "*.log", includeIgnored: true })).toBe("src/a.log");

  bench.put("../.gitignore", "");
  expect(await bench.say("find", { pattern: "*", path: "src" })).toBe("src/c");
});

test("a search of the home folder shows none of its dot files, and says so", async () => {
  const bench = workbench({ "../.ssh/key": "secret", "../belay [data]/credentials.json": "secret", f: "secret" });
  bench.put("../.ignore", "!.ssh\n!.ssh/**\n");
  bench.put("../.bashrc", "secret");
  const only = (text: string) => new RegExp(`^${text}\\n\\n\\[What the person has not lent`);

  for (const includeIgnored of [false, true]) {
    expect(await bench.say("grep", { pattern: "secret", path: "~", glob: "**", includeIgnored })).toMatch(
      only("f:1: secret"),
    );
    expect(await bench.say("find", { pattern: "**", path: "~", includeIgnored })).toMatch(only("f"));
  }
  expect(await bench.say("ls", { path: "~" })).toMatch(only("work/"));
  expect(await bench.say("grep", { pattern: "secret", path: "~/.ssh" })).toMatch(/^No matches/);
  expect(await bench.say("find", { pattern: "*", path: "~/.ssh" })).toMatch(/^No files/);
});

test.each([
  ["*.ts", "a.ts\napp/(shop)/[id].ts\nsrc/deep/b.ts"],
  ["./*.ts", "a.ts"],
  ["src/**/*.{ts,css}", "src/c.css\nsrc/deep/b.ts"],
  ["(shop)/[id].ts", "app/(shop)/[id].ts"],
  ["deep/", "src/deep/b.ts"],
  ["!*.ts", "src/c.css"],
])("find takes the glob %s", async (pattern, found) => {
  const bench = workbench({ "a.ts": "", "src/deep/b.ts": "", "src/c.css": "", "app/(shop)/[id].ts": "" });
  expect(await bench.say("find", { pattern })).toBe(found);
});

test("grep copes with CRLF, marks, encodings, binary files and long lines", async () => {
  const bench = workbench({ a: "\uFEFFhit\r\n", b: hex("FFFE 6800 6900 7400"), c: "hit\n\0", gbk: hex("D6D0") });
  bench.put("long", `${"é".repeat(9000)}needle${"x".repeat(9000)}`);
  bench.put("longer", "needle".padEnd(9e6, "x"));

  expect(await bench.say("grep", { pattern: "^hit$" })).toBe("a:1: hit\nb:1: hit");
  expect(await bench.say("grep", { pattern: "中", path: "gbk", encoding: "gbk" })).toBe("gbk:1: 中");
  expect(await bench.say("grep", { pattern: "needle" })).toMatch(
    /^long:1: …é{125}needlex+…\nlonger: \(a line too long/,
  );
});

test("a pattern is never a flag, and the person's ripgrep settings do not apply", async () => {
  const bench = workbench({ f: "before\n--Version(\nafter\n", "../rc": "--invert-match" });
  vi.stubEnv("RIPGREP_CONFIG_PATH", join(bench.home, "rc"));
  onTestFinished(() => vi.unstubAllEnvs());

  const text = await bench.say("grep", { pattern: "--version(", literal: true, ignoreCase: true, context: 1 });
  expect(text).toBe("f-1- before\nf:2: --Version(\nf-3- after");
});

test("a bad regular expression is explained", async () => {
  await expect(workbench({ f: "" }).say("grep", { pattern: "a(" })).rejects.toThrow("unclosed group");
});

test("limits are told, and a long result is kept on disk", async () => {
  const bench = workbench({ a: "hit\n".repeat(3000), b10: "", b9: "" });
  expect(await bench.say("grep", { pattern: "hit", limit: 1 })).toMatch(/^a:1: hit\n\n\[There is more/);
  expect(await bench.say("find", { pattern: "*", limit: 1 })).toMatch(/^a\n\n\[There are more/);
  expect(await bench.say("ls", { limit: 2 })).toMatch(/^a\nb9\n\n\[The first 2 of 3/);

  const { outputFile } = await bench.run("grep", { pattern: "hit", limit: 3000 });
  expect(readFileSync(outputFile, "utf8")).toMatch(/a:3000: hit$/);
  expect(await bench.say("read", { path: outputFile, offset: 3000 })).toBe("a:3000: hit");
});

test("a search can be stopped", async () => {
  const { run } = await workbench({ f: "hit" }).plan("grep", { pattern: "hit" }).prepare();
  const stop = new AbortController();
  const outcome = run(execution(stop.signal));
  stop.abort();
  expect((await outcome).state).toBe("canceled");
});

test.each([
  ["find", { pattern: `${"*a".repeat(20)}b` }],
  ["grep", { pattern: "hit", glob: `${"{a,a}".repeat(60)}b` }],
])("%s refuses a glob that would take for ever, and goes on working", async (tool, args) => {
  const bench = workbench({ ["a".repeat(200)]: "hit", b: "hit" });

  await expect(bench.say(tool, args)).rejects.toThrow("The glob takes too long to match");
  expect(await bench.say("find", { pattern: "*b" })).toBe("b");
});

test.each([
  ["cat\\|dog", /^f:1: cats\nf:2: dogs\n\n.*taken as "or"/],
  ["^\\(cat\\|dog\\)s", /^f:1: cats\nf:2: dogs\n\n/],
  ["ls\\|wc", /^f:3: ls\|wc$/],
  ["cats \\|\\| dogs", /^No matches.*the sign itself\. For/s],
  ["^\\|cats", /^No matches/],
])("grep takes %s as it was meant", async (pattern, found) => {
  expect(await workbench({ f: "cats\ndogs\nls|wc\nls\n" }).say("grep", { pattern, path: "f" })).toMatch(found);
});

test.each(["grep", "find"])("%s shows nothing from behind a link that is swapped in as it walks", async (tool) => {
  const bench = workbench({ "a/file": "", "b/open": "hit", c: "hit", "../closed/hit": "hit, and secret" });
  // ripgrep has listed the workspace, and waits at this pipe.
  execFileSync("mkfifo", [bench.at("a/.ignore")]);
  const searching = bench.say(tool, { pattern: tool === "grep" ? "hit" : "{c,hit}" });

  const pipe = await open(bench.at("a/.ignore"), "w");
  rmSync(bench.at("b"), { recursive: true });
  symlinkSync("../closed", bench.at("b"));
  rmSync(bench.at("a/.ignore"));
  await pipe.close();
  expect(await searching).toBe(tool === "grep" ? "c:1: hit" : "c");
});
