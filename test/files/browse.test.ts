import { execFileSync } from "node:child_process";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { afterAll, beforeAll, expect, test } from "vitest";
import type { ConversationId } from "../../src/protocol/ids.ts";
import { type App, startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";

let app: App;
let params: { conversationId: ConversationId };

beforeAll(async () => {
  app = await startApp({
    config: { rules: [{ tool: "read", match: "build/*.js", decision: "deny" }] },
    files: {
      ".gitignore": "build/\n",
      "build/user-service.js": "",
      "src/user-service.ts": "export {};",
      "page10.html": "<script>alert(1)</script>",
      "page9.html": "",
    },
  });
  writeFiles(app.root, { "outside/secret.txt": "outside" });
  writeFiles(app.userHome, { ".ssh/id_test": "key", "diary.txt": "attached" });
  symlinkSync(join(app.root, "outside"), join(app.workspace, "out"));
  symlinkSync(join(app.userHome, ".ssh/id_test"), join(app.workspace, "key"));
  symlinkSync("src", join(app.workspace, "source"));
  symlinkSync("loop", join(app.workspace, "loop"));
  execFileSync("mkfifo", [join(app.workspace, "pipe")]);

  await app.serve();
  const { id } = await app.api.createConversation({ body: { workspace: app.workspace, folders: [app.userHome] } });
  params = { conversationId: id };
});
afterAll(() => app.close());

const bytes = async (path, limit?) => text((await app.api.getFileBytes({ params, query: { path, limit } })).stream);
const list = async (path) =>
  (await app.api.listFiles({ params, query: { path } })).entries.map(({ name, kind }) => `${kind} ${name}`);

test("a listing has folders first, follows links that stay inside, and leaves out hidden places", async () => {
  expect((await list(".")).join(", ")).toBe(
    "folder build, folder source, folder src, file .gitignore, closed key, closed loop, closed out, " +
      "file page9.html, file page10.html, closed pipe",
  );
  expect(await list(app.userHome)).toContain("file diary.txt");
  expect(await list(app.userHome)).not.toContain("folder .ssh");
  expect(await bytes("source/user-service.ts", 6)).toBe("export");
  expect(await bytes("~/diary.txt")).toBe("attached");
});

test("nothing outside the boundary is listed, described or read", async () => {
  const body = { stream: new Blob(["theirs"]).stream() };
  const { id } = await app.api.createConversation({ body: {} });
  const other = await app.api.upload({ params: { conversationId: id }, query: { name: "a" }, body });
  const outside = [
    join(app.root, "outside/secret.txt"),
    "../outside/secret.txt",
    "../outside/absent",
    "out",
    "out/secret.txt",
  ];
  const hidden = ["key", "~/.ssh", "~/.ssh/id_test", join(app.home, "config.json"), other.path];

  for (const path of [...outside, ...hidden, "loop", "a\0b"]) {
    for (const endpoint of ["listFiles", "getFileFacts", "getFileBytes", "getFileText"]) {
      await expect(app.api[endpoint]({ params, query: { path } }), `${endpoint} ${path}`).rejects.toMatchObject({
        status: 403,
      });
    }
    expect(await app.api.lookUpFile({ params, query: { path } })).toEqual({});
  }
});

test("what is missing or not a regular file is refused with its cause", async () => {
  expect(await app.api.lookUpFile({ params, query: { path: "absent" } })).toEqual({});
  await expect(bytes("absent")).rejects.toMatchObject({ status: 404 });
  await expect(bytes("pipe")).rejects.toThrow("not a regular file");
  await expect(list("page9.html")).rejects.toThrow("not a directory");
});

test("a page is served only with the token, and only as an inert download", async () => {
  const address = `${app.address.origin}/api/conversations/${params.conversationId}/files/bytes?path=page10.html`;
  const response = await fetch(address, { headers: { authorization: `Bearer ${app.address.token}` } });

  expect(await response.text()).toBe("<script>alert(1)</script>");
  expect(Object.fromEntries(response.headers)).toMatchObject({
    "content-type": "application/octet-stream",
    "content-disposition": "attachment",
    "x-content-type-options": "nosniff",
  });
  expect((await fetch(address)).status).toBe(401);
});

test("a preview's key opens the conversation's files to a sandboxed frame, and nothing else, until it is closed", async () => {
  const { key } = await app.api.openPreview({ params });
  const root = `${app.address.origin}/preview/${key}`;
  const page = `${root}${app.workspace}/page10.html`;
  const statusOf = async (address, headers = {}) => (await fetch(address, { headers })).status;

  const response = await fetch(page, { headers: { origin: "null" } });
  expect(await response.text()).toBe('<script src="/preview/frame.js"></script><script>alert(1)</script>');
  expect(response.headers.get("content-security-policy")).toMatch(/^sandbox (?!.*allow-same-origin)/);

  for (const name of [
    "build/user-service.js",
    "out/secret.txt",
    "key",
    "pipe",
    "src",
    "a%00b",
    "%2e%2e%2foutside/secret.txt",
  ]) {
    expect(await statusOf(`${root}${app.workspace}/${name}`), name).toBe(404);
  }
  expect(await statusOf(`${root}${app.home}/config.json`)).toBe(404);
  expect(await statusOf(page, { origin: "https://site.example" })).toBe(403);
  expect(await statusOf(page, { "sec-fetch-dest": "document" })).toBe(403);
  expect(await statusOf(`${app.address.origin}/api/status`, { authorization: `Bearer ${key}` })).toBe(401);

  await app.api.closePreview({ params: { key } });
  expect(await statusOf(page)).toBe(404);
});

test("files are found by fuzzy name, but not ignored, hidden or linked ones", async () => {
  const find = async (text) => (await app.api.findFiles({ params, query: { text } })).matches.map(({ path }) => path);
  const findIn = (folder, text) => app.api.findFilesInFolder({ query: { folder, text } });

  expect(await find("UsrSvc")).toEqual(["src/user-service.ts"]);
  expect(await find("")).toEqual([".gitignore", "page10.html", "page9.html", "src/user-service.ts"]);
  expect(await findIn("~", "dia")).toEqual({ matches: [{ path: "diary.txt", indexes: [0, 1, 2] }], complete: true });
  expect((await findIn("~", "id_test")).matches).toEqual([]);
  await expect(findIn(app.home, "config")).rejects.toThrow("agents cannot read");
});

test("a document's text is given, or why there is none", async () => {
  const textOf = (path) => app.api.getFileText({ params, query: { path } });
  const pdf = `%PDF-1.4
1 0 obj <</Type /Catalog /Pages 2 0 R>> endobj
2 0 obj <</Type /Pages /Kids [3 0 R] /Count 1>> endobj
3 0 obj <</Type /Page /Parent 2 0 R /MediaBox [0 0 99 99] /Contents 4 0 R
/Resources <</Font <</F <</Type /Font /Subtype /Type1 /BaseFont /Helvetica>>>>>>>> endobj
4 0 obj <</Length 33>> stream
BT /F 9 Tf 9 9 Td (Invoice) Tj ET
endstream endobj
trailer <</Root 1 0 R>>`;
  writeFiles(app.userHome, { "invoice.pdf": pdf });

  expect((await textOf("~/invoice.pdf")).text).toContain("Invoice");
  await expect(textOf("page10.html")).rejects.toThrow("it is not a PDF, XLSX, DOCX, PPTX or OpenDocument file");
});
