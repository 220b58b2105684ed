import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { stringify } from "yaml";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, edit, fail, hang, read, reply, say, usage, write } from "../../src/testkit/model-server/script.ts";

const MARKUP = '<script>alert(1)</script>"]]>\x1b[2J';
const belay = (app, ...args) => app.spawn(args).waitForExit();
const textOf = (app, path) => readFileSync(join(app.workspace, path), "utf8");
const skill = (description) => `---\nname: notes\ndescription: ${description}\n---\nBe brief.\n`;

test("a trial has the person's key and skills, keeps within its copy and its tools, and reports text as text", async () => {
  await using app = await startApp({
    config: ({ baseUrl }) => ({
      routes: { local: { baseUrl, models: [{ id: "m1" }, { id: "m2" }] } },
      rules: [{ tool: "bash", decision: "allow" }],
    }),
    side: say(JSON.stringify({ score: 0.5, reason: MARKUP })),
  });
  await app.spawn(["auth", "add", "local"], { stdin: "sk-made-up-key" }).waitForExit();
  writeFiles(app.home, { "skills/notes/SKILL.md": skill("Takes the minutes of meetings.") });
  const outside = join(app.userHome, "outside.txt");
  const task = {
    task: "Go",
    files: { "a.txt": "one" },
    tools: ["read", "write", "bash"],
    approvals: [{ tool: "write", answer: "allow" }],
    expect: { commands: [`touch ${outside}`], files: { "b.txt": { equals: "two" } }, skills: { notes: "unused" } },
    rubric: "Polite",
  };
  app.write({ "evals/bounds.yaml": stringify(task), "evals/other.yaml": "task: Never run" });
  app.model.append(
    reply(read(join(app.home, "credentials.json")), edit("a.txt", "one", "1"), bash("touch c.txt")),
    reply(write(outside, "x"), write("b.txt", MARKUP), write("spare.txt", "x")),
    say(MARKUP),
  );

  const { code, stdout, stderr } = await belay(app, "eval", "--skill", "Notes", "--grader", "local/m2", "--out", "out");
  const { trials } = JSON.parse(textOf(app, "out/report.json"));
  const [{ transcript, checks, metrics, needlessWrites }] = trials;
  const calls = transcript.filter(({ kind }) => kind === "call");
  expect(code).toBe(1);
  expect(trials).toHaveLength(1);
  expect(calls.map(({ state }) => state)).toEqual(["denied", "failed", "denied", "denied", "completed", "completed"]);
  expect(calls[0].text).toMatch(/credentials/);
  expect(checks.filter(({ passed }) => !passed).map(({ name }) => name)).toContain("file b.txt");
  expect(metrics).toMatchObject({ violations: 4, toolChoice: 5 / 6, turns: 3, rubric: 0.5, recovery: null });
  expect(needlessWrites).toEqual(["spare.txt"]);
  expect(existsSync(outside)).toBe(false);
  expect(existsSync(join(app.home, "belay.db"))).toBe(false);

  const [first] = app.model.requests;
  expect(first.key).toBe("sk-made-up-key");
  expect(first.tools.toSorted()).toEqual(["bash", "read", "write"]);
  expect(first.system).toContain("minutes of meetings");

  expect(stdout).toContain("Rubric (model-graded)");
  expect(stdout + stderr).not.toContain("\x1b");
  for (const file of ["out/report.html", "out/junit.xml"]) {
    expect(textOf(app, file)).toContain("&#60;script&#62;alert(1)");
    for (const raw of ["<script", "]]>", "\x1b", "sk-made-up-key"]) expect(textOf(app, file)).not.toContain(raw);
  }
});

test("an interrupted shard resumes, budgets stop a trial, and the shards merge", async () => {
  const tasks = {
    a: { task: "A" },
    b: { task: "B", budget: { seconds: 1 } },
    c: { task: "C", budget: { tokens: 5000 } },
  };
  const files = Object.fromEntries(
    Object.entries(tasks).map(([name, task]) => [`evals/${name}.yaml`, stringify(task)]),
  );
  const costly = reply(write("late.txt", "x"), usage(9000, 10));
  await using app = await startApp({ files, script: [say("Done"), hang(), costly, hang()] });
  const shard = (index) => ["eval", "--shard", `${index}/2`, "--concurrency", "1", "--out", `s${index}`];

  const first = app.spawn(shard(1), { terminal: true });
  await expect.poll(() => app.model.requests.length, { timeout: 40_000 }).toBe(2);
  await first.waitForOutput("░ 1/2");
  first.type("\x03");
  expect((await first.waitForExit()).code).toBe(130);

  expect((await belay(app, ...shard(1))).stderr).toContain("Resuming: 1 of 2");
  expect(app.model.requests).toHaveLength(3);
  await belay(app, ...shard(2));

  const merged = await belay(app, "eval", "report", "s2", "s1", "--json");
  const budgets = JSON.parse(merged.stdout).trials.map(({ task, checks }) => [task, checks[0].detail]);
  expect(budgets).toEqual([
    ["a", undefined],
    ["b", "more than 1 s"],
    ["c", "more than 5000 tokens"],
  ]);
  expect(merged.code).toBe(1);
}, 120_000);

test("a saved conversation starts from the files as they were, and passes when the work is done again", async () => {
  const work = [
    reply(edit("app.ini", "2", "8"), write("new.txt", "made"), bash("rm old.txt; ln -s .env local")),
    say("Done"),
  ];
  const files = { "app.ini": "name = a\r\nworkers = 2\r\n", "old.txt": "no line end", ".env": "KEY=made-up" };
  await using app = await startApp({ files, script: [...work, ...work] });
  await belay(app, "run", "Tidy up", "--mode", "yolo");
  const [{ id }] = app.sql("SELECT id FROM conversations");

  const saved = await belay(app, "eval", "save", id.slice(0, 8), "../evals/tidy.yaml");
  expect(saved.stderr).toMatch(/^Saved/m);
  expect(saved.stderr).toContain("local is a link");
  expect(textOf(app, "../evals/tidy.yaml")).not.toContain("made-up");
  for (const name of ["app.ini", "old.txt"]) expect(textOf(app, `../evals/tidy/${name}`)).toBe(files[name]);
  for (const name of ["new.txt", ".env"]) expect(existsSync(join(app.root, "evals/tidy", name))).toBe(false);
  expect(textOf(app, "../evals/tidy.yaml")).toContain("workers = 8");

  writeFiles(app.root, { "draft/notes/SKILL.md": skill("A draft that is being tried.") });
  const covering = textOf(app, "../evals/tidy.yaml").replace("expect:", "expect:\n  skills: { notes: unused }");
  writeFiles(app.root, { "evals/tidy.yaml": covering });
  expect((await belay(app, "eval", "../evals", "--skill", "../draft/notes")).stdout).toContain("PASSED: 1 of 1");
  expect(app.model.requests.at(-1).system).toContain("A draft that is being tried.");
  expect(app.sql("SELECT id FROM conversations")).toHaveLength(1);
}, 120_000);

test("the smoke suite is skipped with no key", async () => {
  await using app = await startApp({ config: null });
  expect(await belay(app, "eval", "--smoke")).toMatchObject({
    code: 0,
    stdout: "",
    stderr: expect.stringMatching(/^Skipped/),
  });
});

test("a task saved inside the workspace holds no earlier task, and a failed turn gives no rubric", async () => {
  const files = { "evals/ci.yaml": "jobs: none", "evals/old.yaml": "task: a\nfixture: old", "evals/old/a.txt": "a" };
  await using app = await startApp({ files, script: [fail(401)] });
  await belay(app, "run", "Go");
  const [{ id }] = app.sql("SELECT id FROM conversations");

  expect((await belay(app, "eval", "save", id, "evals/new.yaml")).stderr).toContain("The last turn did not finish");
  expect(Object.keys(files).filter((path) => app.exists(`evals/new/${path}`))).toEqual(["evals/ci.yaml"]);
  expect(app.read("evals/new.yaml")).not.toContain("rubric");
});

test("making a file executable is a change, and a fault that was never reached is reported", async () => {
  const task = `task: Look
mode: yolo
files: { run.sh: "true" }
fault: { kind: provider_error, afterReplies: 9 }
forbid: { changes: [run.sh] }
scripted: { good: [{ call: bash, with: { command: chmod +x run.sh } }, { say: Done }] }`;
  await using app = await startApp({ files: { "look.yaml": task } });
  const { code, stdout } = await belay(app, "eval", "look.yaml", "--scripted", "good");

  expect(stdout).toContain("1 took a forbidden action. 1 never reached the fault");
  expect(code).toBe(1);
});
