import { readdirSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { createLauncherMachine } from "./launcher-machine.ts";

test("a new enough Node runs the host in the same process, silently, with the compile cache on", async () => {
  const machine = createLauncherMachine();
  const { child, ended } = machine.start(process.execPath, [machine.launcher, "run", "two words"]);

  child.stdin.end();
  const { stdout, stderr } = await ended;

  expect(JSON.parse(stdout)).toEqual({ pid: child.pid, args: ["run", "two words"], PATH: machine.env.PATH, input: "" });
  expect(stderr).toBe("");
  expect(readdirSync(machine.path("cache/belay/compiled"), { recursive: true }).length).toBeGreaterThan(1);
});

test("experimental warnings are hidden and others are shown", async () => {
  const host = `process.emitWarning("new", "ExperimentalWarning"); process.emitWarning("leak");`;
  const { stderr } = await createLauncherMachine({ host }).belay();

  expect(stderr).toContain("Warning: leak");
  expect(stderr).not.toContain("ExperimentalWarning");
});

test.each([
  ["24.14.9", 2],
  ["24.9.0", 2],
  ["22.22.0", 2],
  ["24.15.0", 0],
  ["26.0.0", 0],
])("alone on a machine, Node %s exits with %i", async (version, code) => {
  const machine = createLauncherMachine();

  expect(await machine.run(process.execPath, machine.onNode(version))).toMatchObject({ code });
});

test.each([
  "later/node",
  "home/.nvm/versions/node/v24.15.0/bin/node",
  "home/.local/share/fnm/node-versions/v24.15.0/installation/bin/node",
  "home/.volta/tools/image/node/24.15.0/bin/node",
  "home/.asdf/installs/nodejs/24.15.0/bin/node",
  "home/.local/share/mise/installs/node/24.15.0/bin/node",
])("an old Node hands over to %s, and installs nothing", async (from) => {
  const machine = createLauncherMachine();
  const PATH = `${machine.env.PATH}:${machine.path("later")}`;
  const args = ["run", "it's $HOME *", ""];

  machine.addNode("path/node", "v22.22.0");
  machine.addNode(from);
  machine.addMicromamba();
  const { stdout, stderr } = await machine.belayOnOldNode(args, { env: { PATH }, input: "piped\n" });

  expect(JSON.parse(stdout)).toMatchObject({ from, args, PATH, input: "piped\n" });
  expect(stderr).toBe("");
  expect(machine.lines("installs")).toEqual([]);
});

test("with no new Node and no micromamba it says what to install, and runs no `node` from the current folder", async () => {
  const machine = createLauncherMachine();

  machine.addNode("node");
  machine.addNode("tools/node");
  const { code, stdout, stderr } = await machine.belayOnOldNode([], { env: { PATH: ":.:tools" } });

  expect({ code, stdout }).toEqual({ code: 2, stdout: "" });
  expect(stderr).toMatch(/^Belay needs Node 24.15 or later, and this is Node 20.20.0.\nInstall Node 24 from .*\n$/);
});

test("a checkout that was never built says how to build it", async () => {
  const machine = createLauncherMachine();

  rmSync(machine.path("app/dist"), { recursive: true });

  expect(await machine.belay()).toMatchObject({ code: 2, stderr: expect.stringContaining('Run "npm install"') });
});
