// Usage: node test/release/make-home.ts. Has the built product live through a short story, and stores its home.
import { existsSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { root } from "../../scripts/build/files.js";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, edit, read, reply, say, think, write } from "../../src/testkit/model-server/script.ts";
import { install, SAMPLE } from "../extensions/bench.ts";
import { ENDLESS, waitForEffect } from "../recovery/steps.ts";
import { HOMES, nameOfFormat, packHome } from "./stored-home.ts";

await using app = await startApp({
  files: { "service.conf": "workers = 4\n" },
  config: ({ baseUrl }) => ({ routes: { local: { baseUrl, models: [{ id: "m1", contextWindow: 20_000 }] } } }),
  script: ({ messages }) => say(`Re: ${messages.at(-1).text.slice(0, 12)}`),
  side: say("They talked about fruit."),
});

async function turn(conversationId, body) {
  await app.api.sendMessage({ params: { conversationId }, body });
  return app.waitForEnd(conversationId);
}

async function branchCompactAndFork() {
  const filler = "filler ".repeat(3000);
  const conversationId = await app.start(`Orchard 果园 ${filler}`, { name: "Branches" });
  const params = { conversationId };
  await app.waitForEnd(conversationId);

  const apples = (await turn(conversationId, { text: "Apples" })).messages[2];
  const plums = (await turn(conversationId, { text: `Plums ${filler}`, replaces: apples.id })).messages[2];
  await app.api.forkConversation({ params, body: { where: "before", messageId: plums.id } });

  await app.api.compact({ params, body: {} });
  await app.waitForEnd(conversationId);
  await turn(conversationId, { text: "Pears" });
}

async function changeFilesAndPin() {
  install(app, { "pins.ts": SAMPLE });
  await app.api.reloadExtensions();
  app.model.append(
    reply(think("The port is missing."), read("service.conf")),
    reply(edit("service.conf", "workers", "port = 8080\nworkers"), bash("echo checked > check.log")),
    call("pin", { fact: "port 8080" }),
    say("Mended."),
  );

  const id = await app.start("Mend the service", { name: "Tools", mode: "auto_edit" });
  const asksOrHasEnded = ({ approvals, conversation }) => approvals.length > 0 || conversation.state.lastOutcome;
  for (;;) {
    const [approval] = (await app.waitForSnapshot(id, asksOrHasEnded)).approvals;
    if (!approval) return;
    await app.answer(approval, "once");
  }
}

async function dieInACommand() {
  app.model.append(reply(bash(ENDLESS), write("never.txt", "")));
  await app.start("Note it once", { name: "Interrupted", mode: "yolo" });
  await waitForEffect(app);
  await app.kill();
}

await branchCompactAndFork();
await changeFilesAndPin();
await dieInACommand();

const target = join(HOMES, nameOfFormat(app.root));
if (existsSync(target)) throw new Error(`${target} exists. Delete it first, unless its format has been released.`);

const files = packHome(app.root);
for (const [path, bytes] of Object.entries(files)) {
  const content = path.endsWith(".gz") ? gunzipSync(bytes) : bytes;
  const leak = [join(tmpdir(), "belay-"), root, `${homedir()}/`].find((own) => content.includes(own));
  if (leak) throw new Error(`${path} holds ${leak}, a path of this machine.`);
}

writeFiles(target, files);
console.log(target);
