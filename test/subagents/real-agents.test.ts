import { copyFileSync, mkdirSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { type App, type AppOptions, startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import type { LoggedRequest } from "../../src/testkit/model-server/requests.ts";
import { call, type Part, say } from "../../src/testkit/model-server/script.ts";
import { PEERS, startWithPeer } from "../agents/acp/peers.ts";
import { aionrs, installAionrs } from "../agents/subjects.ts";
import { task, taskIdIn } from "./cast.ts";

interface Subject {
  name: string;
  agent: string;
  bash(command: string): Part;
  start(options: AppOptions): Promise<App>;
}

const realAionrs = process.env.AION_CLI_PATH;

async function startWithAionrs(options: AppOptions): Promise<App> {
  const app = await startApp(options);
  const program = join(app.root, "bin", "real");
  mkdirSync(join(app.root, "bin"));
  copyFileSync(realAionrs as string, program);
  installAionrs(app, `'${program}'`);
  return app;
}

const SUBJECTS: Subject[] = [
  ...PEERS.filter(({ agent }) => ["claude", "codex"].includes(agent)).map((peer) => ({
    ...peer,
    start: (options: AppOptions) => startWithPeer(peer, options),
  })),
  ...(realAionrs ? [{ ...aionrs, name: "the real aionrs", start: startWithAionrs }] : []),
];

test.each(SUBJECTS)(
  "$name works as a subagent, asks by name, and remembers at a follow-up",
  { timeout: 600_000 },
  async ({ agent, bash, start }) => {
    const followUp = (request: LoggedRequest): Part =>
      call("task", { description: "More", prompt: "Add two", task_id: taskIdIn(request) });
    const steps = [
      task("Write one", { subagent_type: "other" }),
      ...[bash("echo one >> log.txt"), say("Wrote one"), followUp, bash("echo two >> log.txt"), say("Wrote two")],
      say("Done"),
    ];
    await using app = await start({ script: steps, side: say("Fine"), files: { "log.txt": "zero\n" } });
    writeFiles(app.home, {
      "agents/other.md": `---\ndescription: Helps.\nagent: ${agent}\nmodel: local/m2\n---\nBe tidy.`,
    });
    const id = await app.start("Lead");

    for (const before of ["zero\n", "zero\none\n"]) {
      const approval = await app.waitForApproval(id);
      expect([approval.subagent, app.read("log.txt")]).toEqual(["Write one", before]);
      await app.answer(approval, "once");
    }

    expect((await app.waitForEnd(id)).runs).toMatchObject([{ outcome: "finished", receipt: { totalCommands: 2 } }]);
    expect(app.read("log.txt")).toBe("zero\none\ntwo\n");
    expect(JSON.stringify(app.model.requests.at(-2)?.body)).toMatch(/Be tidy.*Wrote one.*Add two/s);
    expect(app.model.requests.at(-1)?.toolResults.join()).toMatch(/Wrote one.*Wrote two/s);
  },
);
