import { cpSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, edit, read, reply, say } from "../../src/testkit/model-server/script.ts";

test.each(["openai-completions", "anthropic-messages"])(
  "the sample task is done and continued over %s",
  async (api) => {
    await using app = await startApp({
      api,
      script: [
        reply(say("I will read the log."), read("logs/error.log"), read("config/service.conf")),
        edit("config/service.conf", "workers = 4", "port = 8080\nworkers = 4"),
        bash("sh check.sh"),
        say("The port was missing."),
        say("Port 8080."),
      ],
    });
    cpSync(join(import.meta.dirname, "../../samples/missing-port"), app.workspace, { recursive: true });
    const before = app.read("config/service.conf");

    const run = app.spawn(["run", "Why does the service not start? Fix it."], { terminal: true });
    for (const nth of [1, 2, 3]) {
      await run.waitForOutput("Allow? [", nth);
      if (nth === 2) expect(app.read("config/service.conf")).toBe(before);
      run.type("y\r");
    }

    expect((await run.waitForExit()).code).toBe(0);
    expect(app.read("config/service.conf")).toBe(before.replace("workers", "port = 8080\nworkers"));
    expect(run.text).toContain("OK: orders is set to listen on 127.0.0.1:8080");

    expect(await app.run(["--continue", "Which port?"])).toMatchObject({ code: 0, stdout: "Port 8080.\n" });
    const history = JSON.stringify(app.model.requests.at(-1).body.messages);
    expect(history).toMatch(/missing required setting: port.*OK: orders.*The port was missing.*Which port\?/);
    expect(app.sql("SELECT status FROM conversations")).toEqual([{ status: "finished" }]);
  },
);
