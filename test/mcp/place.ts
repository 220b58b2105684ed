import { randomUUID } from "node:crypto";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { Mcp } from "../../src/host/addons/mcp/mcp.ts";
import { Trust } from "../../src/host/addons/trust/trust.ts";
import { openSettings } from "../../src/host/base/config/settings.ts";
import { openHome } from "../../src/host/base/home.ts";
import { drawBoundary } from "../../src/host/sandbox/boundary/boundary.ts";
import { openSandbox } from "../../src/host/sandbox/open.ts";
import { english } from "../../src/protocol/phrases/say.ts";
import { cleanEnvironment, makeFolders, writeFiles } from "../../src/testkit/folders.ts";
import { log } from "../store/home.ts";

const NOT_ASKED = { allowed: false, by: "unattended" };

/** Belay's MCP client by itself. The person gives `answers` in order, and is away once they run out. */
export async function open(mcpServers, rules = []) {
  const folders = makeFolders();
  const env = { ...cleanEnvironment(folders), HOST_KEY: "kept-by-the-host", GIVEN: "given-to-the-server" };
  const home = openHome(env);
  writeFiles(home.root, { "config.json": JSON.stringify({ mcpServers, rules }) });
  writeFiles(folders.userHome, { received: "" });
  const { workspace } = folders;
  const trust = new Trust(home);
  const grant = async () => trust.answer({ ...(await trust.offer(workspace)), trusted: true });
  const sandbox = await openSandbox({ env, log });

  const [warnings, contacts, dialogs, answers] = [[], [], [], []];
  async function ask(_run, _kind, dialog) {
    dialogs.push(dialog);
    return answers.length > 0 ? { answer: await answers.shift() } : { lapse: "unattended" };
  }
  const mcp = new Mcp({
    home,
    settings: openSettings(home),
    env,
    version: "0",
    trust,
    sandbox,
    waits: { ask } as never,
  });

  /** What a turn is given. */
  async function tools() {
    const conversation = () => ({ type: "builtin", extra: { workspace } });
    const warn = ({ hint }) => warnings.push(english(hint));
    const run = { conversation, signal: AbortSignal.timeout(60_000), warn, track: (work) => work, orEnd() {} };
    const hosts = { record: (made) => contacts.push(...made), services: () => [], decide: async () => NOT_ASKED };
    const resources = await mcp.resources(run as never, hosts as never, { copied() {} } as never);

    const names = (window = 200_000, count = 119) =>
      resources.catalogue?.offer(window, count).map(({ name }) => name) ?? [];
    names();
    return { ...resources, names };
  }

  /** With `tools`, it is a later call of the turn that was given those. */
  async function call(name, args = {}, { tools: given = undefined, readOnly = false, ...execution } = {}) {
    const boundary = drawBoundary(home, { id: "test", extra: { workspace } } as never, { readOnly });
    const context = { boundary, images: true } as never;
    const { run } = await (given ?? (await tools())).catalogue.find(name).plan(args, context).prepare();
    return run({
      id: randomUUID(),
      signal: new AbortController().signal,
      print() {},
      ask: async () => NOT_ASKED,
      ...execution,
    });
  }

  const received = () => readFileSync(join(folders.userHome, "received"), "utf8");
  const close = () => mcp.close().then(() => rmSync(folders.root, { recursive: true }));
  const seen = { warnings, contacts, dialogs, answers, received };
  return { mcp, home, workspace, trust, grant, tools, call, ...seen, [Symbol.asyncDispose]: close };
}
