import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { BELAY_BIN } from "../../src/testkit/cli.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";

test("the guide's job for CI leaves a patch and a result, with only a key and no terminal", async () => {
  const guide = readFileSync(new URL("../../docs/guides/scripts.md", import.meta.url), "utf8");
  const [, job] = /## In CI.*?```sh\n(.*?)```/s.exec(guide);

  await using app = await startApp({
    config: null,
    files: { "package.json": JSON.stringify({ scripts: { test: "grep -x fixed state" } }) },
    script: [bash('echo "fixed$ANTHROPIC_API_KEY" > state'), say("The test passes.")],
  });
  mkdirSync(join(app.root, "bin"));
  symlinkSync(BELAY_BIN, join(app.root, "bin/belay"));
  const env = {
    ...app.env,
    PATH: `${join(app.root, "bin")}:${app.env.PATH}`,
    TMPDIR: app.root,
    ANTHROPIC_API_KEY: "a-key-of-the-job",
    ANTHROPIC_BASE_URL: new URL(app.model.baseUrl).origin,
    npm_config_update_notifier: "false",
  };
  execFileSync("git", ["init", "-q"], { env, cwd: app.workspace });

  const { stdout } = await promisify(execFile)("sh", ["-c", job], { env, cwd: app.workspace });

  const [, out] = /are in (.+)/.exec(stdout);
  expect(app.read(join(out, "fix.patch"))).toContain("\n+fixed\n");
  expect(JSON.parse(app.read(join(out, "result.json")))).toMatchObject({
    status: "finished",
    answer: "The test passes.",
    receipt: { files: [{ path: "state" }], commands: [{ exitCode: 0 }] },
  });
});
