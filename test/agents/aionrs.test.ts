import { chmodSync, readFileSync, rmSync } from "node:fs";
import { delimiter, dirname, join, relative } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findAionrs } from "../../src/host/agents/aionrs/driver.ts";
import { noSuchAgent } from "../../src/host/agents/sources.ts";
import { makeFolders, writeFiles } from "../../src/testkit/folders.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { describeDriver, notices } from "./aionrs-cases.ts";
import { aionrsProcesses, startWithStandIn } from "./subjects.ts";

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

describeDriver("the stand-in", startWithStandIn);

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
  await waitFor("the agent to end", () => aionrsProcesses(app).length === 0);
});
