import { execFile } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";
import { expect, onTestFinished, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { BELAY_BIN } from "../../src/testkit/cli.ts";
import { bash, edit, say } from "../../src/testkit/model-server/script.ts";

const root = join(import.meta.dirname, "../..");

/** Takes what is published, and holds each subscription open. */
async function startNtfy() {
  const published = [];
  const server = createServer(async (request, response) => {
    if (request.method === "GET") return response.writeHead(200).flushHeaders();
    published.push(await text(request));
    response.end(JSON.stringify({ id: `m${published.length}` }));
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, published };
}

test("the tutorial's commands fix the sample, apply a draft and report to a phone", { timeout: 120_000 }, async () => {
  const ntfy = await startNtfy();
  await using app = await startApp({
    config: { titles: { enabled: false }, routes: {} },
    script: [
      ...[edit("config/service.conf", "workers", "port = 8080\nworkers"), bash("sh check.sh"), say("Fixed.")],
      ...[bash("echo '## Settings' >> README.md"), say("Added.")],
      ...[bash("sh check.sh"), say("The morning check passes.")],
    ],
  });
  mkdirSync(join(app.root, "bin"));
  symlinkSync(BELAY_BIN, join(app.root, "bin/belay"));
  const env = { ...app.env, PATH: `${join(app.root, "bin")}:${app.env.PATH}` };

  const page = readFileSync(join(root, "docs/tutorial.md"), "utf8");
  const printed = [];
  for (const [, block] of page.matchAll(/^```sh\n(.*?)^```/gms)) {
    const script = block.replace("http://localhost:8080/v1", app.model.baseUrl).replace("https://ntfy.sh", ntfy.url);
    expect(script).not.toMatch(/:\/\/(?!127\.0\.0\.1:)/);

    // The reader has it in a second terminal.
    if (script.startsWith("belay serve")) await app.serve();
    const cwd = printed.length < 2 ? root : join(app.userHome, "orders");
    const { stdout } = await promisify(execFile)("bash", ["-ec", `exec < /dev/null; ${script}`], { env, cwd });
    printed.push(stdout);
  }

  expect(printed.join()).toMatch(/service\.conf[\s\S]*sh check\.sh[\s\S]*\+## Settings/);
  expect(app.read(join(app.userHome, "orders/README.md"))).toMatch(/## Settings\n$/);
  await expect.poll(() => ntfy.published.join(), { timeout: 60_000 }).toContain("The morning check passes.");
});
