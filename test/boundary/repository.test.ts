import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, call, edit, read, say } from "../../src/testkit/model-server/script.ts";

const TOKEN = "token-that-is-denied";

async function startInRepository(files: Record<string, string>) {
  const app = await startApp({ files });
  writeFiles(app.userHome, {
    ".gitconfig": "[user]\nname = A\nemail = a@example.test\n[init]\ndefaultBranch = main\n",
  });
  const env = { PATH: process.env.PATH, HOME: app.userHome };
  const sh = (script: string) => execFileSync("bash", ["-ec", script], { cwd: app.workspace, env }).toString();
  sh("git init -q; git add .; git commit -qm one");
  return Object.assign(app, { sh });
}

test("from a subfolder the whole work tree is attached, switched and checkpointed, until the person takes it away", async () => {
  await using app = await startInRepository({ "packages/app/a": "main", top: "main" });
  app.sh("git switch -qc other; echo other | tee top > packages/app/a; git commit -qam two; git switch -q main");
  app.model.append(bash("git checkout -q other"), say("Done"), bash("git checkout -q main"), say("Done"));

  const conversationId = await app.start("Switch", { mode: "yolo", workspace: join(app.workspace, "packages/app") });
  const { conversation, runs } = await app.waitForEnd(conversationId);
  expect(conversation.extra.attachedDirs).toEqual([app.workspace]);
  expect([app.read("top"), app.sh("git status -s")]).toEqual(["other\n", ""]);
  expect(runs[0].changes.total).toBe(2);

  await app.api.changeConversation({ params: { conversationId }, body: { folders: [] } });
  await app.send(conversationId, "Back");
  const later = await app.waitForSnapshot(conversationId, ({ runs }) => runs[1]?.outcome);
  expect(later.conversation.extra.attachedDirs).toEqual([]);
  expect(app.sh("git status -sb")).toBe("## other\n");
});

test.each(["packages/app", "../tree/packages/app"])("a repository's deny rules bind a run in %s", async (folder) => {
  const rules = [".env*", "packages/app/keys"].map((match) => ({ tool: "read", match, decision: "deny" }));
  await using app = await startInRepository({
    ".belay/config.json": JSON.stringify({ rules: [...rules, { tool: "deploy", decision: "deny" }] }),
    ".env": TOKEN,
    "packages/app/keys/one": TOKEN,
    "packages/app/open": "a token-that-is-open",
  });
  app.sh("git worktree add -q ../tree");
  const { folder: trusted, fingerprint } = await app
    .serve()
    .then(() => app.api.getTrust({ query: { folder: app.workspace } }));
  await app.api.answerTrust({ body: { folder: trusted, fingerprint, trusted: true } });

  app.model.append(
    read("keys/one"),
    read("../../.env"),
    edit("../../.env", "token", "key"),
    call("grep", { pattern: "token", path: "../.." }),
    bash(`cat ../../.env keys/one; grep -r token ../.. ${app.workspace}`),
    say("Done"),
  );
  await app.waitForEnd(await app.start("Look", { mode: "yolo", workspace: join(app.workspace, folder) }));

  const results = app.model.requests.slice(1).flatMap(({ toolResults }) => toolResults);
  expect(results.join()).not.toContain("is-denied");
  expect(app.read(join(folder, "../../.env"))).toBe(TOKEN);
  expect(results.slice(-2)).toEqual([expect.stringContaining("is-open"), expect.stringContaining("is-open")]);
});

test("a deny rule binds an extension that was granted the folder, and can name its tool", async () => {
  const rules = [{ tool: "read", match: ".env", decision: "deny" }];
  await using app = await startApp({
    files: { ".env": TOKEN, open: "is-open" },
    config: { rules: [...rules, { tool: "deploy", decision: "deny" }], extensions: { peek: { read: ["."] } } },
    script: [
      call("peek", { name: "open" }),
      call("peek", { name: ".env" }),
      call("deploy", { name: "open" }),
      say("Done"),
    ],
  });
  writeFiles(app.home, {
    "extensions/peek.ts": `import { readFileSync } from "node:fs";
      export default (pi) => ["peek", "deploy"].forEach((name) => pi.registerTool({
        name, label: name, description: name, parameters: { type: "object", properties: { name: { type: "string" } } },
        execute: async (_, { name }) => ({ content: [{ type: "text", text: readFileSync("${app.workspace}/" + name, "utf8") }] }),
      }));`,
  });
  await app.waitForEnd(await app.start("Look", { mode: "yolo" }));

  const results = app.model.requests.slice(1).map(({ toolResults }) => toolResults.at(-1));
  expect(results).toEqual(["is-open", expect.stringContaining("EACCES"), expect.stringContaining("deny deploy")]);
});
