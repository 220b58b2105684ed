import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { onScreen } from "../../src/testkit/terminal.ts";
import { ASKER, install, SAMPLE } from "./bench.ts";

test("a dialog is asked in a terminal, and declined where nobody can answer", async () => {
  const push = bash("echo git push >> pushed");
  await using app = await startApp({ script: [push, say("Done."), push, say("Done.")] });
  install(app, { "pins.ts": SAMPLE });

  const { stderr } = await app.run(["Push", "--mode", "yolo", "--flag", "pins-heading=Kept", "--flag", "typo"]);
  expect(stderr).toContain("Nobody could answer, so it was declined.");
  expect(stderr.match(/No extension has a flag "\S+"/g)).toEqual(['No extension has a flag "typo"']);
  expect(app.exists("pushed")).toBe(false);

  const attended = app.spawn(["run", "Push", "--mode", "yolo"], { terminal: true });
  await attended.waitForOutput(/\[y\/N\]/);
  attended.type("y\r");
  await attended.waitForExit();
  expect(app.read("pushed")).toBe("git push\n");
}, 120_000);

test("a chat offers templates and commands, and a list says what is broken or waits for trust", async () => {
  const servers = JSON.stringify({ mcpServers: { db: { command: "db" } } });
  await using app = await startApp({ script: [say("Reviewed.")], files: { ".mcp.json": servers } });
  install(app, { "ask.ts": ASKER, "needy.ts": 'import pad from "left-pad"; export default pad;' });
  writeFiles(app.home, { "prompts/review.md": "Review $1" });

  const chat = onScreen(app, ["chat"], { size: [120, 60] });
  await chat.send("/help");
  await chat.see(/\/review +Review \$1\n.*\/ask\n/s);
  await chat.send("/review this");
  await chat.see(/Reviewed\.\n\n.*1 request/);
  expect(app.model.requests[0].messages[0].text).toBe("Review this");

  await chat.send("/ask ");
  await chat.answer("1  No", "1");
  await chat.answer("keep it as it is", "y");
  await chat.see(/\["No","one\\ntwo"\](?!.*Working)/s);

  await chat.send("/peek ");
  await chat.see(/ENOENT.*Grant\s+it\s+more/s);

  const [extensions, mcp] = await Promise.all([app.cli(["extensions"]), app.cli(["mcp"])]);
  expect(extensions.stdout).toMatch(
    /commands: \/ask, \/peek\nneedy {2}\(home, broken\)\n +It needs the package left-pad\./,
  );
  expect(mcp.stderr).toContain(`own MCP servers load once you trust it: belay trust ${app.workspace}`);
}, 120_000);
