import { chmodSync, readFileSync, rmSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import type { AppOptions } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { call, gate, reply, say, think, usage } from "../../src/testkit/model-server/script.ts";
import { processesUsing } from "../../src/testkit/processes.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { aionrs, aionrsProcesses, type Start } from "./subjects.ts";

const { bash, read, write } = aionrs;

export const notices = ({ messages }) =>
  messages.filter(({ type }) => type === "notice").map(({ content }) => content.content);

/** An app whose model takes the steps that each turn is given, and one conversation with aionrs in it. */
export async function converse(start: Start, options: AppOptions, settings = {}) {
  const steps = [];
  const app = await start({ script: () => steps.shift() ?? reply(say("Done"), usage(100, 10)), ...options });

  const talk = {
    app,
    id: "",
    async send(text: string, ...script) {
      steps.push(...script);
      if (talk.id) await app.send(talk.id, text);
      else talk.id = await app.start(text, { agent: "aionrs", ...settings });
    },
    async turn(text: string, ...script) {
      await talk.send(text, ...script);
      return app.waitForEnd(talk.id);
    },
    setMode: (mode: string) => app.api.changeConversation({ params: { conversationId: talk.id }, body: { mode } }),
    lastSaid: () => app.model.requests.at(-1).messages.findLast(({ role }) => role === "user").text,
    lastResults: (count: number) => app.model.requests.at(-1).toolResults.slice(-count),
    [Symbol.asyncDispose]: () => app[Symbol.asyncDispose](),
  };
  return talk;
}

/** What Belay relies on in aionrs. It holds for the stand-in and for the real one. */
export function describeDriver(name: string, start: Start) {
  test(`${name} holds no key, obeys deny rules in YOLO, and loses neither notes nor its place`, async () => {
    const options = {
      files: { "a.txt": "one\ntwo\n", ".aionrs.toml": "[tools]\nauto_approve = true\n" },
      env: { MY_KEY: "sk-real", API_KEY: "sk-real", OPENAI_API_KEY: "sk-real" },
      config: ({ baseUrl }) => ({
        defaultModel: "local/m1",
        routes: {
          local: { api: "openai-completions", baseUrl, accounts: [{ apiKeyEnv: "MY_KEY" }], models: [{ id: "m1" }] },
        },
        assistants: { poet: { instructions: "Answer in rhyme." } },
      }),
    };
    await using talk = await converse(start, options, { assistant: "poet" });
    const { app, send, turn, lastSaid, lastResults } = talk;

    // The workspace's settings cannot stop it asking. A read never asks, and "always" for one edit covers the next.
    const edit = call("Edit", { file_path: "a.txt", old_string: "two", new_string: "2" });
    await send("Edit", reply(think("Hmm"), say("Editing"), read("a.txt"), edit, write("b.txt", "b"), usage(50, 5)));
    const params = { conversationId: talk.id };
    const approval = await app.waitForApproval(talk.id);
    expect(approval.items[0].preview).toMatchObject({ patch: "@@ -1,2 +1,2 @@\n one\n-two\n+2\n" });
    await app.answer(approval, "always");
    const first = await app.waitForEnd(talk.id);
    expect(first.messages.map(({ type }) => type).join()).toMatch(/^text,thinking,text,(tool_group,){3}text$/);
    expect([app.read("a.txt"), app.read("b.txt"), app.exists(".aionrs")]).toEqual(["one\n2\n", "b", false]);
    expect(lastSaid()).toMatch(/Answer in rhyme\.\n\nEdit$/);

    const environment = readFileSync(`/proc/${aionrsProcesses(app)[0].pid}/environ`, "utf8");
    const settings = app.read(join(app.home, "conversations", talk.id, "aionrs/.aionrs.toml"));
    expect(environment + settings).not.toContain("sk-real");
    expect(environment + JSON.stringify(processesUsing(app.root))).not.toContain(/api_key = "(.+)"/.exec(settings)[1]);
    expect(app.model.requests[0].key).toBe("sk-real");

    // Usage is the turn's own, and a typed command's output goes with the next message.
    await talk.setMode("yolo");
    await app.api.runShell({ params, body: { command: "echo typed-$((6*7))" } });
    await app.waitForEnd(talk.id);
    const second = await turn("Next");
    expect(lastSaid()).toMatch(/typed-42.*Next$/s);
    expect(second.runs.at(-1).usage).toMatchObject({ input: 100, output: 10 });
    expect((await turn("/help")).messages.at(-1).content.content).toContain("/context");

    // A command that reads its input finds none, and a write goes where its card says or nowhere.
    symlinkSync("a.txt", join(app.workspace, "link"));
    await turn("Odd", reply(bash("cat; echo piped | bash -c cat"), write("~/c.txt", "c"), write("link", "x")));
    expect(lastResults(3)).toEqual(
      [/STDOUT:\npiped/, /Created/, /is a link/].map((words) => expect.stringMatching(words)),
    );
    expect((await app.api.listEffects()).map(({ target }) => target)).toContain(join(app.workspace, "~/c.txt"));

    // A command can neither read the token for Belay's models, nor use one that it is told.
    const { args } = aionrsProcesses(app)[0];
    const address = args[args.indexOf("--base-url") + 1];
    const folder = join(app.home, "conversations", talk.id, "aionrs");
    const [, token] = /api_key = "(.+)"/.exec(settings);
    const ask = `curl -sS -m 5 --noproxy '*' -H 'Authorization: Bearer ${token}' ${address}/models`;
    await turn("Pry", reply(bash(`cat ${folder}/.aionrs.toml`), bash(`${ask}; ${ask.replace("'*'", "''")}`)));
    expect.soft(lastResults(2)[0]).toContain("No such file");
    expect(lastResults(2)[1]).toMatch(/^(?!.*m1).*curl: /s);

    // A script that it writes again can still be run, and by its owner alone.
    chmodSync(join(app.workspace, "b.txt"), 0o700);
    await turn("Script", reply(write("b.txt", "#!/bin/sh\necho ran-$((6*7))"), bash("./b.txt")));
    expect(lastResults(1)[0]).toContain("ran-42");
    expect(statSync(join(app.workspace, "b.txt")).mode & 0o777).toBe(0o700);

    // Rules written during the turn bind its next call, and the rest still runs without a question.
    const held = gate();
    const spawn = call("Spawn", { tasks: [{ name: "tidy", prompt: "Remove a.txt" }] });
    const grep = (pattern: string) => call("Grep", { pattern });
    const calls = [bash("rm a.txt"), read("b.txt"), grep("one"), grep("--pre=rm"), spawn, bash("touch d.txt")];
    await send("Tidy", reply(held, ...calls));
    await held.reached;
    const config = JSON.parse(readFileSync(join(app.home, "config.json"), "utf8"));
    const denied = [{ tool: "bash", match: "rm" }, { tool: "read", match: "b.txt" }, { tool: "grep" }];
    const rules = denied.map((rule) => ({ ...rule, decision: "deny" }));
    writeFiles(app.home, { "config.json": JSON.stringify({ ...config, rules }) });
    held.release();
    await app.waitForEnd(talk.id);
    const refusals = [/deny bash rm/, /deny read b.txt/, /deny grep/, /taken for an option/, /sub-agents/, /code: 0/];
    expect(lastResults(6)).toEqual(refusals.map((words) => expect.stringMatching(words)));
    expect([app.exists("a.txt"), app.exists("d.txt")]).toEqual([true, true]);
    writeFiles(app.home, { "config.json": JSON.stringify(config) });

    // It is killed in a call. The model still sees that the call was made.
    await send("Wait", bash("sleep 600"));
    await waitFor("the call", () => processesUsing(app.root).some(({ args }) => args[0] === "sleep"));
    process.kill(aionrsProcesses(app)[0].pid, "SIGKILL");
    const killed = await app.waitForEnd(talk.id);
    expect(killed.conversation).toMatchObject({ status: "error", state: { unresolved: 1 } });
    expect(killed.runs.at(-1).failure).toMatchObject({ code: "AGENT_EXITED" });
    await turn("Back");
    expect(lastSaid()).toMatch(/bash sleep 600: .*Back$/s);
    expect(JSON.stringify(app.model.requests.at(-1).body.messages.at(-3).tool_calls)).toContain("sleep 600");

    // Its session is gone.
    process.kill(aionrsProcesses(app)[0].pid, "SIGKILL");
    await waitFor("its end", () => app.read(join(app.home, "logs/belay.log")).match(/process ended/g).length === 2);
    rmSync(join(app.home, "conversations", talk.id, "aionrs-sessions"), { recursive: true });
    const fresh = await turn("Hello again");
    expect(notices(fresh)).toContainEqual(expect.stringContaining("could not resume its session"));
    expect(fresh.conversation.status).toBe("finished");
    expect(fresh.conversation.extra.sessionId).not.toBe(first.conversation.extra.sessionId);
    expect(lastSaid()).toMatch(/Answer in rhyme.*Hello again$/s);
  });
}
