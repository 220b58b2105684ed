import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { call, say } from "../../src/testkit/model-server/script.ts";
import { startWithPuppet } from "../agents/acp/agents.ts";

const FILESYSTEM = join(
  import.meta.dirname,
  "../../node_modules/@modelcontextprotocol/server-filesystem/dist/index.js",
);
const mcpServers = { files: { command: process.execPath, args: [FILESYSTEM, "~/notes"], waitSeconds: 30 } };
const NOTES = { "notes/plan.md": "mine", "notes/app/main.js": "1" };

/** The conversation's folder lies inside the one that the server is given. */
async function expectRewound(app, text, options) {
  const notes = join(app.userHome, "notes");
  const id = await app.start(text, { mode: "yolo", workspace: join(notes, "app"), ...options });
  await app.waitForEnd(id);
  const read = () => ["plan.md", "app/main.js"].map((name) => readFileSync(join(notes, name), "utf8"));
  expect(read()).toEqual(["theirs", "theirs"]);

  const { preview } = JSON.parse((await app.cli(["rewind", "--conversation", id, "--yes", "--json"])).stdout);
  expect(JSON.stringify(preview)).not.toContain("conflict");
  expect(read()).toEqual(["mine", "1"]);
  expect(existsSync(join(notes, "new.md"))).toBe(false);
}

const writes = (app) =>
  ["plan.md", "new.md", "app/main.js"].map((name) => ({ path: join(app.userHome, "notes", name), content: "theirs" }));

test("a rewind takes back what a server changed in a folder that its entry names", async () => {
  await using app = await startApp({ config: { mcpServers } });
  writeFiles(app.userHome, NOTES);
  app.model.append(...writes(app).map((args) => call("mcp__files__write_file", args)), say("Done"));
  await app.serve();

  await expectRewound(app, "Write", {});
});

test("also when another agent made the calls", async () => {
  await using app = await startWithPuppet({ config: { mcpServers } });
  writeFiles(app.userHome, NOTES);
  await app.serve();

  const steps = writes(app).map((args) => ({ mcp: { server: "files", name: "write_file", arguments: args } }));
  await expectRewound(app, JSON.stringify(steps), { agent: "puppet" });
});
