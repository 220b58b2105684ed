import { chmodSync, readFileSync, rmSync } from "node:fs";
import { delimiter, dirname, join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findAionrs } from "../../src/host/agents/aionrs/driver.ts";
import { noSuchAgent } from "../../src/host/agents/sources.ts";
import { makeFolders, writeFiles } from "../../src/testkit/folders.ts";
import { call, gate, reply, say, think, usage } from "../../src/testkit/model-server/script.ts";
import { processesUsing } from "../../src/testkit/processes.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { aionrs, heard, standIns, startWithStandIn } from "./subjects.ts";

const { bash, write } = aionrs;
const notices = ({ messages }) =>
  messages.filter(({ type }) => type === "notice").map(({ content }) => content.content);

test("aionrs is looked for by its variable, then in ~/.aionui, then as aionrs and aion on PATH", () => {
  const { root, userHome } = makeFolders();
  onTestFinished(() => rmSync(root, { recursive: true }));
  const order = ["named", `user/.aionui/bin/aion-${process.platform}-${process.arch}`, "late/aionrs", "early/aion"];
  for (const name of [...order, "relative/aionrs"]) {
    writeFiles(root, { [name]: "" });
    chmodSync(join(root, name), 0o755);
  }
  writeFiles(root, { "early/aionrs": "not a program" });
  const folders = [relative(".", join(root, "relative")), join(root, "early"), join(root, "late")];
  const env = { AION_CLI_PATH: join(root, "named"), PATH: folders.join(delimiter) };

  for (const name of order) {
    expect(findAionrs(env, userHome)).toBe(join(root, name));
    rmSync(join(root, name));
  }
  expect(findAionrs(env, userHome)).toBeUndefined();
});

test("it holds no key, is made to ask while a deny rule applies, and loses neither notes nor its place", async () => {
  const steps = [];
  await using app = await startWithStandIn(
    {
      script: () => steps.shift() ?? reply(say("Done"), usage(100, 10)),
      files: { "a.txt": "one\ntwo\n" },
      env: { MY_KEY: "sk-real", API_KEY: "sk-real", OPENAI_API_KEY: "sk-real" },
      config: ({ baseUrl }) => ({
        defaultModel: "local/m1",
        routes: {
          local: { api: "openai-completions", baseUrl, accounts: [{ apiKeyEnv: "MY_KEY" }], models: [{ id: "m1" }] },
        },
        assistants: { poet: { instructions: "Answer in rhyme." } },
      }),
    },
    "spec",
  );
  const lastSaid = () => app.model.requests.at(-1).messages.findLast(({ role }) => role === "user").text;
  const modes = () => heard(app.workspace, "set_mode", "launch").map(({ type, mode }) => mode ?? type);
  async function turn(text: string, ...script) {
    steps.push(...script);
    await app.send(id, text);
    return app.waitForEnd(id);
  }

  // Its two requests come at once. "Always" for the first covers the second.
  const edit = call("Edit", { file_path: "a.txt", old_string: "two", new_string: "2" });
  steps.push(reply(think("Hmm"), say("Editing"), edit, write("b.txt", "b"), usage(50, 5)));
  const id = await app.start("Edit", { agent: "aionrs", assistant: "poet" });
  const params = { conversationId: id };
  const approval = await app.waitForApproval(id);
  expect(approval.items[0].preview).toMatchObject({ patch: "@@ -1,2 +1,2 @@\n one\n-two\n+2\n" });
  await app.answer(approval, "always");
  const first = await app.waitForEnd(id);
  expect(first.messages.map(({ type }) => type).join()).toBe("text,thinking,text,tool_group,tool_group,text");
  expect(heard(app.workspace, "tool_approve").map(({ scope }) => scope)).toEqual(["once", "once"]);
  expect(lastSaid()).toMatch(/Answer in rhyme\.\n\nEdit$/);
  expect(JSON.stringify(first.runs[0].changes)).not.toContain(".aionrs");

  const environment = readFileSync(`/proc/${standIns(app)[0].pid}/environ`, "utf8");
  const token = /(?:^|\0)API_KEY=([^\0]+)/.exec(environment)[1];
  expect(environment).not.toContain("sk-real");
  expect(JSON.stringify(processesUsing(app.root))).not.toContain(token);
  expect(app.model.requests[0].key).toBe("sk-real");
  expect(heard(app.workspace, "launch")[0]["project-dir"]).toBe(join(app.home, "conversations", id, "aionrs"));

  // A mode is sent at once, usage is the turn's own, and a typed command's output goes with the next message.
  await app.api.changeConversation({ params, body: { mode: "yolo" } });
  await waitFor("set_mode", () => modes().at(-1) === "yolo");
  await app.api.runShell({ params, body: { command: "echo typed-$((6*7))" } });
  await app.waitForEnd(id);
  const second = await turn("Next");
  expect(lastSaid()).toMatch(/typed-42.*Next$/s);
  expect(second.runs.at(-1).usage).toMatchObject({ input: 100, output: 10 });
  expect((await turn("/help")).messages.at(-1).content).toEqual({ content: "Commands: /help, /context" });

  // A rule written during the turn binds its next call, and the rest still runs without a question.
  const held = gate();
  steps.push(reply(held, bash("rm a.txt"), bash("touch c.txt")));
  await app.send(id, "Tidy");
  await held.reached;
  const config = JSON.parse(readFileSync(join(app.home, "config.json"), "utf8"));
  const rules = [
    { tool: "bash", match: "rm", decision: "deny" },
    { tool: "grep", decision: "deny" },
  ];
  writeFiles(app.home, { "config.json": JSON.stringify({ ...config, rules }) });
  held.release();
  await app.waitForEnd(id);
  expect([app.exists("a.txt"), app.exists("c.txt")]).toEqual([true, true]);
  expect(notices(await turn("Again")).at(-1)).toContain("do not bind it");
  writeFiles(app.home, { "config.json": JSON.stringify(config) });

  // Killed in a call that it never asked about.
  steps.push(bash("sleep 600"));
  await app.send(id, "Wait");
  const started = () => app.api.listEffects({ query: { state: "started" } });
  const { operationId } = await waitFor("the call", async () => (await started())[0]);
  process.kill(standIns(app)[0].pid, "SIGKILL");
  const killed = await app.waitForEnd(id);
  expect(killed.conversation).toMatchObject({ status: "error", state: { unresolved: 1 } });
  expect(killed.runs.at(-1).failure).toMatchObject({
    code: "AGENT_EXITED",
    message: expect.stringContaining("stand-in is up"),
  });

  // Its session is gone as well.
  rmSync(join(app.workspace, ".aionrs/sessions"), { recursive: true });
  const fresh = await turn("Hello again");
  expect(notices(fresh)).toContainEqual(expect.stringContaining("could not resume its session"));
  expect(fresh.conversation.status).toBe("finished");
  expect(fresh.conversation.extra.sessionId).not.toBe(first.conversation.extra.sessionId);
  expect(lastSaid()).toMatch(/bash sleep 600: .*Answer in rhyme.*Hello again$/s);
  await app.api.resolveEffect({ params: { operationId }, body: { done: false } });
  await waitFor("set_mode", () => modes().at(-1) === "yolo");
  // Its sandbox masks what the rules deny, so a change of those takes a new one.
  expect(modes()).toEqual(["launch", "yolo", "default", "launch", "yolo", "launch", "yolo", "launch", "yolo"]);
});

test("a missing or broken aionrs says why, and its conversations outlive it", async () => {
  await using app = await startWithStandIn({ script: [say("Here")] });
  app.env.PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
  const program = app.env.AION_CLI_PATH;
  const working = readFileSync(program);
  writeFiles("/", { [program]: "#!/bin/sh\necho 'bad config' >&2\nexit 3\n" });

  const id = await app.start("Hello", { agent: "aionrs" });
  const params = { conversationId: id };
  expect(notices(await app.waitForEnd(id))).toEqual(["aionrs exited with code 3. Its last output: bad config"]);

  // The message that it never got is what Continue sends.
  writeFiles("/", { [program]: working });
  await app.api.continueRun({ params });
  await app.waitForEnd(id);
  expect(app.model.requests[0].messages).toMatchObject([{ text: "Hello" }]);

  rmSync(program);
  await expect(app.start("Hello", { agent: "aionrs" })).rejects.toThrow(/AION_CLI_PATH .* is not a program/);
  await expect(app.start("Hello", { agent: "other" })).rejects.toThrow('There is no agent "other"');
  expect(noSuchAgent("gemini", []).hint).toContain('run "npm install -g @google/gemini-cli"');
  await app.api.deleteConversation({ params });
  await waitFor("the agent to end", () => standIns(app).length === 0);
});
