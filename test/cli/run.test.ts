import { expect, test } from "vitest";
import { Event } from "../../src/protocol/events.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, cut, fail, gate, hang, read, reply, say, think, write } from "../../src/testkit/model-server/script.ts";

const sent = (request) => JSON.stringify(request.body.messages);

test("a pipe gets only the final reply, and piped input reaches the model", async () => {
  await using app = await startApp({
    files: { "a.txt": "alpha" },
    script: [reply(think("Hm"), say("Let me look."), read("a.txt")), say("It says ", "alpha.")],
  });

  const result = await app.run(["Explain", "--mode", "Auto-Edit"], { stdin: "\ufeffpiped é\n" });

  expect(result).toMatchObject({ code: 0, stdout: "It says alpha.\n", stderr: "Let me look.\n• read a.txt\n" });
  expect(sent(app.model.requests[0])).toContain("Explain\\n\\npiped é");
});

test("stdin that stays open and silent does not hold the run", async () => {
  await using app = await startApp({ script: [say("Hi")] });

  const result = await app.run(["Hello"], { stdin: null });

  expect(result).toMatchObject({ code: 0, stdout: "Hi\n", stderr: expect.stringContaining("Nothing came on stdin") });
});

test("a reply that breaks off never reaches a pipe", async () => {
  await using app = await startApp({
    script: () => reply(say("Half a"), cut("end")),
    config: ({ baseUrl }) => ({
      routes: { local: { baseUrl, models: [{ id: "m1" }], retry: { maxRetries: 1, firstDelayMs: 1 } } },
    }),
  });

  const result = await app.run(["Go"]);

  expect(result).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(/belay: .+\n$/) });
});

test("a provider's refusal is one line and exit 1", async () => {
  await using app = await startApp({ script: [fail(400, { error: { message: "No\nsuch \x1b[2Jthing" } })] });

  const { code, stdout, stderr } = await app.run(["Go"]);

  expect([code, stdout]).toEqual([1, ""]);
  expect(stderr).toMatch(/^belay: .*such .*thing.*\n$/);
  expect(stderr).not.toContain("\x1b");
});

test("with nobody to ask, a call is denied, the exit code is 3, and the flag named does allow it", async () => {
  await using app = await startApp({
    script: [write("a.txt", "a"), say("Could not"), bash("touch b"), say("Nor that")],
  });

  const first = await app.run(["Write"]);
  expect(first).toMatchObject({ code: 3, stdout: "Could not\n", stderr: expect.stringContaining("--mode auto_edit") });
  const second = await app.run(["Touch", "--continue", "--mode", "auto_edit"]);
  expect(second).toMatchObject({ code: 3, stderr: expect.stringContaining("use --mode auto.") });
  expect([app.exists("a.txt"), app.exists("b")]).toEqual([false, false]);

  app.model.append(bash("touch b"), say("Done"));
  expect(await app.run(["Again", "--continue", "--mode", "AUTO", "--model", "local/m2"])).toMatchObject({ code: 0 });
  expect(app.exists("b")).toBe(true);
  expect(app.model.requests.at(-1).body.model).toBe("m2");
});

test("a script reads in its folder unasked, and --allow and --env give it more for that run", async () => {
  const steps = [read("a.txt"), write("../out.txt", "a"), bash("echo $COLOUR > colour"), say("Done")];
  await using app = await startApp({ files: { "a.txt": "alpha" }, script: [...steps, ...steps, ...steps] });
  const out = `${app.root}/out.txt`;
  const run = (...args) => app.run(["Go", ...args], { env: { COLOUR: "teal" } });

  const first = await run();
  expect(app.model.requests[1].messages.at(-1).text).toContain("alpha");
  expect(first).toMatchObject({ code: 3, stderr: expect.stringContaining(`use --allow write:${out} --mode auto.`) });

  expect((await run("--allow", `write:${out}`, "--allow", "bash", "--env", "COLOUR")).code).toBe(0);
  expect([app.read(out), app.read("colour")]).toEqual(["a", "teal\n"]);
  expect((await run("--continue")).code).toBe(3);
});

test("a script is shown a whole hint, and is told of a call that no flag allows", async () => {
  const steps = [bash("cat ~/notes.md"), bash("git push", { outside: true }), bash("git clean -f"), say("Could not")];
  await using app = await startApp({ script: steps });
  app.write({ "../user/notes.md": "mine" });

  const { stderr } = await app.run(["Go", "--mode", "auto"]);
  expect(stderr).toContain(`--allow read:${app.userHome}/notes.md.]`);
  expect(stderr).toContain("use --allow 'bash:git clean'. That leaves 1 that only a person can allow.");
});

test("--json prints this turn's stored events and nothing else", async () => {
  await using app = await startApp({ script: [say("One"), say("Two")] });
  const parse = ({ stdout }) => stdout.match(/.*\n/g).map((line) => Event.parse(JSON.parse(line)));

  const first = parse(await app.run(["First", "--json"]));
  const second = parse(await app.run(["Second", "--json", "--conversation", first[0].conversationId]));

  expect(first[0].type).toBe("conversation.created");
  expect(second.at(-1)).toMatchObject({ type: "run.ended", outcome: "finished" });
  expect([...first, ...second].map(({ seq }) => ({ seq }))).toEqual(app.sql("SELECT seq FROM events ORDER BY seq"));
});

test("Ctrl-C stops the run, and --continue with no prompt picks it up", async () => {
  await using app = await startApp({ script: [reply(say("Half"), hang()), say("Whole")] });
  const run = app.spawn(["run", "Go"]);
  const request = await app.model.waitForRequest(1);

  const refused = await app.run(["Me too", "--continue", "--mode", "yolo"]);
  expect(refused.stderr).toContain("Another Belay process");
  expect(app.sql("SELECT extra ->> 'sessionMode' AS mode FROM conversations")).toEqual([{ mode: "default" }]);

  // A terminal signals the whole process group.
  process.kill(-run.pid, "SIGINT");
  expect(await run.waitForExit()).toMatchObject({ code: 130, stdout: "", stderr: expect.stringMatching(/^Stopped/) });
  await request.closed;

  expect(await app.run(["--continue"])).toMatchObject({ code: 0, stdout: "Whole\n" });
  expect(await app.run(["--continue"])).toMatchObject({ code: 2, stderr: expect.stringContaining("nothing to pick") });
});

test("a reader that leaves early is no failure", async () => {
  const held = gate();
  await using app = await startApp({ script: [reply(held, say("Unread"))] });
  const run = app.spawn(["run", "Go", "--json"]);
  await held.reached;

  run.child.stdout.destroy();
  held.release();

  expect(await run.waitForExit()).toMatchObject({ code: 0, stderr: "" });
  expect(app.sql("SELECT status FROM conversations")).toEqual([{ status: "finished" }]);
});

test("bad usage is one line and exit 2, and nothing is stored or sent", async () => {
  await using app = await startApp({ files: { "a.txt": "" } });
  const cases = [
    [[], "no prompt"],
    [["two", "words"], "quotes"],
    [["Go", "--allow", "bsh:ls"], 'Cannot allow "bsh"'],
    [["Go", "--env", "A=1"], "only its name"],
    [["Go", "--mode", "fast"], "default, auto_edit, yolo"],
    [["Go", "--modle", "x"], "Did you mean"],
    [["Go", "--cwd", "absent"], "does not exist"],
    [["Go", "--cwd", "a.txt"], "not a folder"],
    [["Go", "--model", "local/absent"], "absent"],
    [["Go", "--agent", "absent"], "absent"],
    [["Go", "--continue"], "no conversation in"],
    [["Go", "--conversation", "7"], 'no conversation "7"'],
    [["Go"], "1,000,000 characters", "x".repeat(1_000_001)],
    [["Go"], "not UTF-8 text", Buffer.from([0x89, 0x50, 0, 0])],
    [["Go"], "not UTF-8 text (line 2)", Buffer.from("a\ncaf\xe9\n", "latin1")],
  ];

  for (const [args, cause, stdin] of cases) {
    const { code, stdout, stderr } = await app.run(args, { stdin });
    expect([code, stdout], stderr).toEqual([2, ""]);
    expect(stderr).toMatch(/^belay: .+\n$/);
    expect(stderr).toContain(cause);
  }
  expect(app.sql("SELECT id FROM conversations")).toEqual([]);
  expect(app.model.requests).toEqual([]);
});
