import { expect, test } from "vitest";
import type { App, AppOptions } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { fail, type Part, reply, say, usage } from "../../src/testkit/model-server/script.ts";
import { processesUsing } from "../../src/testkit/processes.ts";
import { waitFor } from "../../src/testkit/wait.ts";

/** An agent, and how its model calls its tools. */
export interface Subject {
  name: string;
  agent: string;
  /** For one that would otherwise use its own sign-in. */
  model?: string;
  start(options: AppOptions): Promise<App>;
  write(path: string, content: string): Part;
  bash(command: string): Part;
}

/** What holds for every driver. */
export function describeContract({ name, agent, model, start, write, bash }: Subject) {
  test(`${name}: asks, obeys the answer and the mode, is rewound, and leaves nothing after Stop or a crash`, async () => {
    const steps = [];
    await using app = await start({
      script: () => steps.shift() ?? say("Done"),
      files: { "kept.txt": "old", ".gitignore": "*.local" },
    });
    const lastRequest = () => JSON.stringify(app.model.requests.findLast(({ tools }) => tools.length > 0)?.messages);
    const effects = async () => (await app.api.listEffects()).map(({ tool, state }) => `${tool} ${state}`);
    const sleepers = () => processesUsing(app.root).filter(({ args }) => args[0] === "sleep");
    const hold = (mark: string) => bash(`printf x >> ${mark}; sleep 600 & sleep 600`);

    // A denial reaches the model with its reason and changes nothing; an approval runs once.
    steps.push(write(`${app.workspace}/no.txt`, "no"), reply(say("Left alone"), usage(10, 5)));
    const id = await app.start("First message", { agent, model });
    const params = { conversationId: id };
    await app.answer(await app.waitForApproval(id), { choice: "deny", reason: "Not that file" });
    expect((await app.waitForEnd(id)).messages.at(-1).content).toEqual({ content: "Left alone" });
    expect(lastRequest()).toContain("Not that file");
    steps.push(write(`${app.workspace}/new.txt`, "new"));
    await app.send(id, "Second message");
    const approval = await app.waitForApproval(id);
    expect(app.exists("new.txt")).toBe(false);
    await app.answer(approval, "once");
    const { conversation, messages } = await app.waitForEnd(id);
    expect(conversation).toMatchObject({ type: agent, status: "finished", extra: { sessionId: expect.any(String) } });
    expect(messages.at(-1)).toMatchObject({ position: "left", status: "finish", content: { content: "Done" } });
    expect([app.exists("no.txt"), app.read("new.txt").trim()]).toEqual([false, "new"]);
    expect(lastRequest()).toContain("First message");
    expect(await effects()).toEqual([expect.stringMatching(/denied$/), expect.stringMatching(/completed$/)]);

    // An approved write is rewound even where git ignores it.
    steps.push(write(`${app.workspace}/made/keys.local`, "key"));
    await app.send(id, "An ignored file");
    await app.answer(await app.waitForApproval(id), "once");
    const { changes } = (await app.waitForEnd(id)).runs.at(-1);
    expect(changes).toMatchObject({ files: [{ path: "made/keys.local" }], uncovered: [] });
    expect(await app.cli(["rewind", "--conversation", id, "--yes"])).toMatchObject({ code: 0 });
    expect(app.exists("made")).toBe(false);

    // In YOLO a command runs unasked, inside the sandbox, and its changes are rewound.
    await app.api.changeConversation({ params, body: { mode: "yolo" } });
    writeFiles(app.userHome, { ".bashrc": "token" });
    steps.push(bash(`(printf changed; cat ~/.bashrc) > kept.txt; rm new.txt; printf x > ${app.userHome}/escaped`));
    await app.send(id, "Third message");
    await app.waitForEnd(id);
    expect([app.read("kept.txt"), app.exists("new.txt")]).toEqual(["changed", false]);
    expect(app.exists(`${app.userHome}/escaped`)).toBe(false);
    expect(await app.cli(["rewind", "--conversation", id, "--yes"])).toMatchObject({ code: 0 });
    expect([app.read("kept.txt"), app.read("new.txt").trim()]).toEqual(["old", "new"]);

    // A provider's failure keeps its class.
    // Claude Code asks again without what it takes for the cause.
    steps.push(...Array(20).fill(fail(400)));
    await app.send(id, "Refused");
    expect((await app.waitForEnd(id)).runs.at(-1)).toMatchObject({ outcome: "failed", failure: { layer: "provider" } });

    steps.splice(0, steps.length, hold("stopped.txt"));
    await app.send(id, "Wait");
    await waitFor("the command", async () => sleepers().length === 2 && (await effects()).at(-1) === "bash started");
    await app.api.stopRun({ params });
    expect(sleepers()).toEqual([]);
    expect((await effects()).at(-1)).toBe("bash canceled");

    steps.push(hold("crashed.txt"));
    await app.send(id, "Wait again");
    await waitFor("the command", async () => sleepers().length === 2 && (await effects()).at(-1) === "bash started");
    await app.kill();
    await waitFor("every descendant to end", () => processesUsing(app.root).length === 0);
    await app.serve();
    expect((await effects()).at(-1)).toBe("bash indeterminate");

    // Until that is resolved, even YOLO asks.
    steps.push(hold("crashed.txt"));
    await app.api.continueRun({ params });
    await app.answer(await app.waitForApproval(id), "deny");
    expect((await app.waitForEnd(id)).conversation.status).toBe("finished");
    expect(app.read("crashed.txt")).toBe("x");
    expect(lastRequest()).toContain("First message");
  }, 120_000);

  test(`${name}: works unasked in a draft, which merges with what the person does meanwhile`, async () => {
    await using app = await start({ script: () => say("Done"), files: { "a.txt": "1\n2\n3\n" } });
    app.model.append(write(`${app.workspace}/new.txt`, "new"), () => {
      app.write({ "a.txt": "person\n2\n3\n" });
      return bash("cat new.txt > copy.txt; echo agent >> a.txt");
    });

    const id = await app.start("Change it", { agent, model, draft: true });
    expect((await app.waitForEnd(id)).conversation.state).toMatchObject({
      lastOutcome: "finished",
      draft: { files: 3 },
    });
    expect([app.exists("new.txt"), app.exists("copy.txt"), app.read("a.txt")]).toEqual([
      false,
      false,
      "person\n2\n3\n",
    ]);

    await app.api.applyDraft({ params: { conversationId: id }, body: {} });
    expect([app.read("copy.txt").trim(), app.read("a.txt")]).toEqual(["new", "person\n2\n3\nagent\n"]);
  }, 120_000);
}
