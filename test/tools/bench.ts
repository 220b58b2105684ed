import { randomUUID } from "node:crypto";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { onTestFinished } from "vitest";
import { openHome } from "../../src/host/base/home.ts";
import { drawBoundary } from "../../src/host/sandbox/boundary/boundary.ts";
import { TOOLS } from "../../src/host/tools/registry.ts";

export const hex = (text) => Buffer.from(text.replaceAll(" ", ""), "hex");

export function execution(signal = new AbortController().signal) {
  return { id: randomUUID(), signal, print() {} };
}

/** A home with a workspace that holds `files`, and the file tools to use on it. */
export function workbench(files = {}, { images = true, documents = { text: async () => undefined } } = {}) {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "belay-files-")));
  onTestFinished(() => rmSync(home, { recursive: true }));

  const workspace = join(home, "work");
  mkdirSync(workspace);
  const belayHome = openHome({ HOME: home, BELAY_HOME: join(home, "belay [data]") });
  const boundary = drawBoundary(belayHome, { id: randomUUID(), extra: { workspace } });

  const at = (name) => resolve(workspace, name);
  function put(name, content) {
    mkdirSync(dirname(at(name)), { recursive: true });
    writeFileSync(at(name), content);
  }
  for (const [name, content] of Object.entries(files)) put(name, content);

  function plan(name, args) {
    const tool = TOOLS[name]({});
    return tool.plan(tool.parameters.parse(args), { boundary, images, documents, network: false });
  }
  const run = async (name, args) => (await plan(name, args).prepare()).run(execution());

  return {
    home,
    boundary,
    at,
    put,
    plan,
    run,
    say: async (name, args) => (await run(name, args)).text,
    edit: (path, oldText, newText, more) => run("edit", { path, edits: [{ oldText, newText }], ...more }),
    bytes: (name) => readFileSync(at(name)),
    text: (name) => readFileSync(at(name), "utf8"),
  };
}
