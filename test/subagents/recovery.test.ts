import { globSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expect, test } from "vitest";
import { type App, startApp } from "../../src/testkit/app.ts";
import type { LoggedRequest } from "../../src/testkit/model-server/requests.ts";
import { type Answer, bash, edit, read, reply, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { numbered } from "../drafts/place.ts";
import { crash, waitForOutcome } from "../recovery/steps.ts";
import { cast, explore, heardBy, requestsOf, roleOf, task } from "./cast.ts";

test("a subagent's card outlasts a crash, and its answer sets the whole team going again", async () => {
  const script = cast({
    Lead: [explore("Look"), say("Done")],
    Look: [read("a.txt"), read("a.txt"), say("It says alpha")],
  });
  await using app = await startApp({ script, files: { "a.txt": "alpha" } });
  const id = await app.start("Lead");
  const card = await app.waitForApproval(id);
  await crash(app, "host");

  expect((await waitForOutcome(app, id, "interrupted")).approvals).toEqual([card]);
  expect(await app.api.listInbox()).toMatchObject([{ kind: "approval", conversationId: id }]);
  await app.answer({ ...card, conversationId: id }, "once");

  await waitForOutcome(app, id, "finished");
  expect(requestsOf(app, "Look").at(-1)?.toolResults.at(-1)).toContain("alpha");
  expect(heardBy(app, "Lead").match(/<report>\nIt says alpha/g)).toHaveLength(1);
});

test("a subagent's command that a crash cut short is not repeated, and holds the team until the person has ruled", async () => {
  const script = cast({
    Lead: [explore("Look"), say("Done")],
    Look: [bash("echo once >> /tmp/log.txt; echo begun; sleep 600"), bash("cat /tmp/log.txt"), say("Seen")],
  });
  await using app = await startApp({ script });
  const id = await app.start("Lead", { mode: "auto" });
  await waitFor("the command's effect", () => globSync(`${app.home}/conversations/*/scratch/log.txt`)[0]);
  await crash(app, "host");

  await waitForOutcome(app, id, "interrupted");
  const [unknown, ...others] = await app.api.listInbox();
  expect([unknown, others]).toMatchObject([{ kind: "unknown", conversationId: id, effect: { tool: "bash" } }, []]);
  expect(app.model.requests).toHaveLength(2);
  await app.cli(["inbox", "answer", unknown?.id ?? "", "done"]);

  await waitForOutcome(app, id, "finished");
  expect(requestsOf(app, "Look").at(-1)?.toolResults.at(-1)?.trim()).toBe("once");
  expect(heardBy(app, "Look")).toContain("did happen");
  expect((await app.cli(["doctor", "--replay"])).code).toBe(0);
});

const WRITERS = ["A", "B", "C"];
const TEXT = numbered(30);
const MADE = 60;

/** Goes by the history alone, and makes a call again only if it is told that it had no effect. */
function teamwork(request: LoggedRequest): Answer {
  const name = roleOf(request);
  const tasks = WRITERS.map((writer) => task(writer, { run_in_background: writer === "C" }));
  const made = request.messages.flatMap(({ calls }) => calls);
  const counted = made.filter(
    (_, index) => !/safe to make it again|was left alone/.test(request.toolResults[index] ?? ""),
  );
  if (name === "Lead") {
    const left = tasks.filter((_, index) => !counted.some(({ args }) => Object(args).prompt === WRITERS[index]));
    return left.length > 0 ? reply(...left) : say("Done");
  }

  const line = `line ${5 + 10 * WRITERS.indexOf(name)}\n`;
  const steps = [
    edit("a.txt", line, `${line}${name}\n`),
    bash(
      `echo once >> ${name}.log; mkdir -p ${name}; cd ${name}; for n in $(seq ${MADE}); do echo ${name}$n > $n; done`,
    ),
  ];
  return steps[counted.length] ?? say(`${name} is done`);
}

const MOMENTS: Record<string, (app: App) => unknown> = {
  "as the team starts": (app) => app.model.requests.length > 0,
  "while it works": (app) => app.model.requests.length > 4,
  "during the first merge": (app) => WRITERS.some((name) => app.exists(name)),
  "during the last merge": (app) => app.exists("C"),
};

test.each(Object.keys(MOMENTS).flatMap((moment) => [moment, moment, moment]))(
  "a kill %s repeats nothing",
  async (moment) => {
    await using app = await startApp({ script: teamwork, files: { "a.txt": TEXT } });
    const id = await app.start("Lead", { mode: "auto" });
    while (!MOMENTS[moment]?.(app)) await setTimeout(1);
    await setTimeout(Math.random() * 40);
    await crash(app, "host");

    const unknown: string[] = [];
    await waitFor("the turn to finish", async () => {
      for (const { effect } of await app.api.listInbox()) {
        if (!effect) continue;
        unknown.push(effect.target);
        await app.api.resolveEffect({ params: { operationId: effect.operationId }, body: { done: true } });
      }
      return (await app.snapshot(id)).conversation.state.lastOutcome === "finished";
    });

    expect(app.read("a.txt")).toBe(
      TEXT.replace(/^line ([12]?)5\n/gm, (line, tens) => `${line}${WRITERS[Number(tens)]}\n`),
    );
    for (const name of WRITERS) {
      expect(heardBy(app, "Lead").split(`<report>\n${name} is done`), name).toHaveLength(2);
      const log = app.exists(`${name}.log`) ? app.read(`${name}.log`) : "";
      if (unknown.some((command) => command.includes(`${name}.log`))) expect(["", "once\n"]).toContain(log);
      else expect([log, readdirSync(join(app.workspace, name)).length]).toEqual(["once\n", MADE]);
    }

    expect(await app.cli(["doctor", "--replay"])).toMatchObject({ code: 0 });
    await app.stop();
    expect(await app.cli(["rewind", "--yes"])).toMatchObject({ code: 0 });
    expect([readdirSync(app.workspace), app.read("a.txt")]).toEqual([["a.txt"], TEXT]);
  },
);
