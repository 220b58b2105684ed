import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { openHome } from "../../src/host/base/home.ts";
import { changeMemory, readMemory, saveMemory } from "../../src/host/tools/memory/files.ts";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { call, read, reply, say } from "../../src/testkit/model-server/script.ts";
import { installStandIn } from "../agents/subjects.ts";

const USER = { target: "user" };
const TEXT = "# Me\n\n- Likes café\n2. Uses tabs";
const memory = (action, target, more) => call("memory", { action, target, ...more });

async function homeWith(content) {
  const app = await startApp();
  onTestFinished(() => app.close());
  writeFiles(app.home, { "memory/user.md": content });
  return openHome(app.env);
}

test.for([
  ["a byte-order mark", `\uFEFF${TEXT}`],
  ["CRLF", `${TEXT.replaceAll("\n", "\r\n")}\r\n`],
  ["UTF-16", Buffer.from(`\uFEFF${TEXT}`, "utf16le")],
  ["blank lines and spaces", `\n${TEXT.replaceAll("\n", "  \n")}\n\n`],
])("a file with %s reads as a clean one, also after a change", async ([, content]) => {
  const home = await homeWith(content);
  expect(readMemory(home, USER)).toMatchObject({
    text: TEXT,
    entries: ["Likes café", "Uses tabs"],
    problem: undefined,
  });
  expect((await changeMemory(home, USER, (text) => `${text}\n- New`)).text).toBe(`${TEXT}\n- New`);
});

test("a file that cannot be read is named and left alone, a long one may only shrink, and an old edit is refused", async () => {
  const legacy = await homeWith(Buffer.from(TEXT, "latin1"));
  await expect(saveMemory(legacy, { ...USER, text: "x" })).rejects.toThrow("user.md is not UTF-8 text (line 3)");
  expect(readFileSync(join(legacy.root, "memory/user.md"), "latin1")).toBe(TEXT);

  const home = await homeWith("x".repeat(5000));
  expect(readMemory(home, USER).problem).toContain("only the first 4000");
  await expect(changeMemory(home, USER, (text) => `${text}y`)).rejects.toThrow("holds 4000");
  await changeMemory(home, USER, (text) => text.slice(1));
  await expect(saveMemory(home, { ...USER, text: "mine", base: "older" })).rejects.toThrow("has changed");
});

test("saving asks even in YOLO, and later conversations of any agent get it, in that folder only", async () => {
  await using app = await startApp({
    files: { "a.txt": "The walrus code is 7" },
    config: { rules: [{ tool: "*", decision: "allow" }] },
    script: [
      reply(
        read("a.txt"),
        memory("add", "project", { content: "Uses\npnpm" }),
        memory("add", "user", { content: "Is Ada" }),
      ),
      say("The walrus is saved"),
      say("Same"),
    ],
  });
  installStandIn(app);
  const elsewhere = join(app.root, "elsewhere");
  mkdirSync(elsewhere);
  const first = await app.start("Remember", { mode: "yolo" });

  const approval = await app.waitForApproval(first);
  expect(approval.items).toMatchObject([{ preview: { kind: "memory", added: "Uses pnpm" } }, { target: "user" }]);
  expect(approval.items.map(({ always }) => always)).toEqual([undefined, undefined]);
  await app.answer(approval, "once");
  await app.waitForEnd(first);
  await app.send(first, "More");
  expect((await app.model.waitForRequest(3)).briefings.join()).not.toContain("pnpm");
  await app.waitForEnd(first);

  async function hear(options, ...steps) {
    app.model.append(...steps, say("Fine"));
    await app.waitForEnd(await app.start("Hello", options));
    return JSON.stringify(app.model.requests.at(-1).body.messages);
  }
  const search = () => call("search_history", { query: '"the WALRUS"' });
  expect(await hear({ agent: "aionrs" })).toMatch(/Is Ada.*Uses pnpm/);
  expect(await hear({}, search())).toMatch(/^(?!.*code is 7).*Is Ada.*Uses pnpm.*the agent\] The walrus is saved/);
  expect(await hear({ workspace: elsewhere }, search())).toMatch(
    /^(?!.*pnpm|.*is saved).*Is Ada.*No earlier conversation/,
  );

  const workspace = join(app.root, "moved");
  renameSync(app.workspace, workspace);
  await app.api.changeConversation({ params: { conversationId: first }, body: { workspace } });
  expect((await app.api.listMemory({ query: { folder: workspace } }))[1].entries).toEqual(["Uses pnpm"]);
  renameSync(workspace, app.workspace);
});

test("a draft's history belongs to the folder that it was begun in, and not to the repository's top", async () => {
  const search = () => [call("search_history", { query: "walrus" }), say("Fine")];
  await using app = await startApp({
    files: { "part/a.txt": "a" },
    script: [say("The walrus is in the part"), ...search(), ...search()],
  });
  execFileSync("git", ["init", "-q"], { cwd: app.workspace, env: app.env });
  const workspace = join(app.workspace, "part");
  await app.waitForEnd(await app.start("Hello", { workspace, draft: true }));

  await app.waitForEnd(await app.start("Look", { mode: "auto" }));
  expect(app.model.requests.at(-1).toolResults[0]).toContain("No earlier conversation");
  await app.waitForEnd(await app.start("Look", { mode: "auto", workspace }));
  expect(app.model.requests.at(-1).toolResults[0]).toContain("The walrus is in the part");
});

test("a script saves only by a rule, and the person lists, edits and forgets", async () => {
  await using app = await startApp({
    script: [
      memory("add", "user", { content: "Is Ada" }),
      memory("replace", "project", { old_text: "uses", content: "Uses yarn" }),
      memory("replace", "project", { old_text: "NPM", content: "Uses yarn" }),
      say("Done"),
    ],
  });
  const env = { EDITOR: "printf '* Uses npm\\r\\n* Uses tabs\\r\\n' >" };
  expect((await app.cli(["memory", "edit", "project"], { env })).code).toBe(0);

  await app.run(["--mode", "yolo", "--allow", "memory:project", "Go"]);
  expect(app.model.requests.at(-1).toolResults).toEqual([
    expect.stringContaining("allow it with --allow memory:user"),
    expect.stringContaining("2 entries hold old_text"),
    expect.stringContaining("Replaced"),
  ]);

  expect(await app.cli(["memory", "forget", "uses"])).toMatchObject({ code: 2 });
  expect(await app.cli(["memory", "forget", "tabs"])).toMatchObject({ code: 0 });
  const [user, project] = JSON.parse((await app.cli(["memory", "list", "--json"])).stdout);
  expect([user.entries, readFileSync(project.path, "utf8")]).toEqual([[], "- Uses yarn\r\n"]);
});
