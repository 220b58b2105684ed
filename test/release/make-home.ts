// Usage: node test/release/make-home.ts. Has the built product live through a short story, and stores its home.
import { existsSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { root } from "../../scripts/build/files.js";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, edit, read, reply, say, think, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { aionrs } from "../agents/subjects.ts";
import { install, SAMPLE } from "../extensions/bench.ts";
import { ENDLESS } from "../recovery/steps.ts";
import { FIRST_FILES, HOMES, nameOfFormat, PICTURE, packHome, SHOWN, startForStoredHome } from "./stored-home.ts";

await using app = await startForStoredHome({
  files: FIRST_FILES,
  script: ({ messages }) => say(`Re: ${messages.at(-1).text.split(/\s/)[0]}`),
  side: ({ messages }) => say(messages[0].text.includes("Figs") ? "They tried figs." : "They talked about fruit."),
});
await app.serve();

/** Each conversation has a folder of its own, so that each can be rewound alone. */
function start(name, text, options = {}) {
  const folder = name.toLowerCase();
  app.write({ [`${folder}/about.txt`]: `${name}\n` });
  return app.start(text, { name, workspace: join(app.workspace, folder), mode: "yolo", ...options });
}

async function turn(conversationId, body) {
  await app.api.sendMessage({ params: { conversationId }, body });
  return app.waitForEnd(conversationId);
}

async function approveToTheEnd(id) {
  const asksOrHasEnded = ({ approvals, conversation }) => approvals.length > 0 || conversation.state.lastOutcome;
  for (;;) {
    const [approval] = (await app.waitForSnapshot(id, asksOrHasEnded)).approvals;
    if (!approval) return;
    await app.answer(approval, "once");
  }
}

async function branchCompactAndFork() {
  const filler = "filler ".repeat(3000);
  app.model.append(write("orchard.txt", "trees\n"));
  const conversationId = await start("Branches", `Orchard 果园 ${filler}`);
  const params = { conversationId };
  await app.waitForEnd(conversationId);

  const apples = (await turn(conversationId, { text: "Apples" })).messages.at(-2);
  const plums = (await turn(conversationId, { text: `Plums ${filler}`, replaces: apples.id })).messages.at(-2);
  await app.api.forkConversation({ params, body: { where: "before", messageId: plums.id } });

  await app.api.compact({ params, body: {} });
  await app.waitForEnd(conversationId);
  app.model.append(write("orchard.txt", "pear trees\n"));
  await turn(conversationId, { text: "Pears" });
}

async function summariseABranch() {
  const conversationId = await start("Summary", "Garden");
  await app.waitForEnd(conversationId);

  app.model.append(write("beds.txt", "beans\n"));
  const beans = (await turn(conversationId, { text: "Beans" })).messages[2];
  await turn(conversationId, { text: "Figs", replaces: beans.id });

  await app.api.switchBranch({ params: { conversationId }, body: { messageId: beans.id, summarise: true } });
  await app.waitForEnd(conversationId);
  await turn(conversationId, { text: "Leeks" });
}

async function attach() {
  const conversationId = await start("Attachments", "", { message: undefined, workspace: undefined });
  const upload = async (name, content) => {
    const body = { stream: new Blob([content]).stream() };
    return (await app.api.upload({ params: { conversationId }, query: { name }, body })).path;
  };
  const files = [await upload("list.txt", "walnuts\n"), await upload("picture.png", PICTURE)];
  const shelf = join(app.workspace, "shelf");

  app.model.append(
    reply(...files.map((path) => read(path))),
    reply(edit(join(shelf, "stock.txt"), "3 jars", "2 jars"), write("order.txt", "walnuts\n")),
  );
  await turn(conversationId, { text: "Order these", files, folders: [shelf] });
}

async function changeFilesAndPin() {
  app.model.append(
    reply(think("The port is missing."), read("service.conf")),
    reply(edit("service.conf", "workers", "port = 8080\nworkers"), bash("echo checked > check.log")),
    call("pin", { fact: "port 8080" }),
    say("Mended."),
  );
  const id = await start("Tools", "Mend the service", { mode: "auto_edit" });
  await approveToTheEnd(id);

  app.model.append(bash("rm -r old && echo short > long.txt"), say("Tidied."));
  await app.send(id, "Tidy up");
  await approveToTheEnd(id);
}

async function askOtherAgents() {
  app.model.append(aionrs.write("about.txt", "By aionrs\n"), say("Signed."));
  await approveToTheEnd(await start("Aionrs", "Sign it", { agent: "aionrs" }));

  const path = join(app.workspace, "acp/about.txt");
  app.model.append(write(path, "By the puppet\n"), say("Signed."));
  await approveToTheEnd(await start("Acp", "Sign it", { agent: "modelled" }));
}

async function draftAndDelegate() {
  app.model.append(bash("echo drafted > new.txt && rm about.txt"), say("Drafted."));
  await app.waitForEnd(await start("Draft", "Try it", { draft: true }));

  app.model.append(
    call("task", { description: "Count", prompt: "Count the jars" }),
    write("count.txt", "3\n"),
    say("Three."),
    say("There are three."),
  );
  await app.waitForEnd(await start("Team", "Have it counted"));
}

async function grantRememberAndSchedule() {
  app.model.append(bash("make tidy"), call("memory", { action: "add", target: "user", content: "Likes pears" }));
  const id = await start("Grants", "Tidy, and remember", { mode: "default" });
  await app.answer(await app.waitForApproval(id), { choice: "always", for: "folder" });
  await approveToTheEnd(id);

  const cwd = join(app.workspace, "grants");
  await app.cli(["schedule", "add", "Yearly", "--name", "Yearly", "--at", "2099-01-01 09:00", "--tz", "UTC"], { cwd });
  await app.cli(["schedule", "add", "Report", "--name", "Hook", "--webhook"], { cwd });
  await app.cli(["schedule", "run", "Hook"]);
  await waitFor("the scheduled run", async () =>
    (await app.api.listSchedules()).some(({ last }) => last?.state === "finished"),
  );
}

async function leaveThreeTurnsUnfinished() {
  app.model.append(write("draft.txt", "draft\n"), bash("echo sent > sent.txt"));
  await app.waitForApproval(await start("Approval", "Send it", { mode: "auto_edit" }));

  app.model.append(write("draft.txt", "draft\n"), bash("echo git push > pushed.txt"));
  await app.waitForSnapshot(await start("Dialog", "Push it"), ({ conversation }) => conversation.state.dialog);

  app.model.append(reply(bash(ENDLESS), write("never.txt", "")));
  await start("Interrupted", "Note it once");
  await waitFor("the command's effect", () => app.exists("interrupted/log.txt") && app.read("interrupted/log.txt"));
}

/** The messages of each conversation that is at rest, as this build shows them. */
async function readShown() {
  const conversations = await app.api.listConversations();
  return Object.fromEntries(
    await Promise.all(conversations.map(async ({ name, id }) => [name, (await app.snapshot(id)).messages])),
  );
}

await branchCompactAndFork();
await summariseABranch();
await attach();
await askOtherAgents();
await draftAndDelegate();
await grantRememberAndSchedule();
install(app, { "pins.ts": SAMPLE });
await app.api.reloadExtensions();
await changeFilesAndPin();
writeFiles(app.root, { [SHOWN]: JSON.stringify(await readShown()) });
await leaveThreeTurnsUnfinished();
await app.kill();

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
