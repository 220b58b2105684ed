import { existsSync, readdirSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { createLauncherMachine } from "./launcher-machine.ts";
import { isRunning, until } from "./machine.ts";

const onLinux = process.platform === "linux";

describe("Node", () => {
  test("is installed once, from conda-forge alone, without touching standard input or output", async () => {
    const machine = createLauncherMachine();

    machine.addMicromamba("/bin/cat");
    const first = await machine.belayOnOldNode([], { input: "piped" });
    const second = await machine.belayOnOldNode();

    expect(JSON.parse(first.stdout)).toMatchObject({ from: "conda/node", input: "piped", PATH: machine.env.PATH });
    expect(first.stderr).toContain(`Installing Node 24 from conda-forge into ${machine.path("cache/belay/node")}`);
    expect(first.stderr).not.toContain("Linking");
    expect(second).toMatchObject({ code: 0, stderr: "" });
    expect(machine.lines("installs")).toEqual([
      expect.stringContaining("--override-channels --channel conda-forge nodejs>=24.15,<25"),
    ]);
  });

  test("is installed once by several launchers that start together", async () => {
    const machine = createLauncherMachine();

    machine.addMicromamba("while [ ! -e finish ]; do /bin/sleep 0.05; done");
    const launchers = [1, 2, 3].map(machine.startOnOldNode);
    await until(() => expect(launchers.filter(({ output }) => output.stderr.includes("Waiting"))).toHaveLength(2));
    machine.write("finish", "");

    for (const { child, ended } of launchers) {
      child.stdin.end();
      expect(await ended).toMatchObject({ code: 0 });
    }

    expect(machine.lines("installs")).toHaveLength(1);
  });

  test.each(["SIGINT", "SIGKILL"])("is installed afresh after %s cut an install short", async (signal) => {
    const machine = createLauncherMachine();

    machine.addMicromamba("echo $$ > installer; exec /bin/sleep 60");
    const { child, ended } = machine.startOnOldNode();
    await until(() => expect(machine.read("installer")).toContain("\n"));
    child.kill(signal);

    expect(await ended).toMatchObject({ signal, stdout: "" });
    await until(() => expect(isRunning(Number(machine.read("installer")))).toBe(false));

    machine.addMicromamba();

    expect(await machine.belayOnOldNode()).toMatchObject({ code: 0 });
    expect(machine.lines("installs")).toHaveLength(2);
    expect(readdirSync(machine.path("cache/belay/node"))).toEqual(["current", expect.stringMatching(/^install-/)]);
  });

  test.each(["exit 1", 'echo "exit 1" > "$2/bin/node"'])(
    "is not used after an install ends with `%s`",
    async (fault) => {
      const machine = createLauncherMachine();

      machine.addMicromamba(fault);
      const { code, stderr } = await machine.belayOnOldNode();

      expect(code).toBe(2);
      expect(stderr).toMatch(/Could not install Node 24: .*\nInstall Node 24 from/);
      expect(readdirSync(machine.path("cache/belay/node"))).toEqual([]);
    },
  );
});

describe.runIf(onLinux)("on a terminal", () => {
  async function answer(machine, terminal, keys) {
    await until(() => expect(terminal.output.stdout).toContain("[Y/n]"));
    expect(machine.lines("installs")).toEqual([]);
    terminal.child.stdin.write(keys);

    return terminal.ended;
  }

  test.each([
    ["Enter", "\n", "", "terminal"],
    ["Yes, with input piped in", "Yes\n", "printf piped | ", "piped"],
  ])("%s installs Node, and the host gets its input", async (_, keys, before, input) => {
    const machine = createLauncherMachine();

    machine.addMicromamba();
    const { code, stdout } = await answer(machine, machine.onTerminal(machine.onNode("20.20.0"), before), keys);

    expect(code).toBe(0);
    expect(stdout).toContain(`"input":"${input}"`);
  });

  test.each([
    ["no", "n\n", 2],
    ["Ctrl-D", "\x04", 2],
    ["Ctrl-C", "\x03", 130],
  ])("%s installs nothing", async (_, keys, code) => {
    const machine = createLauncherMachine();

    machine.addMicromamba();

    expect(await answer(machine, machine.onTerminal(machine.onNode("20.20.0")), keys)).toMatchObject({ code });
    expect(machine.lines("installs")).toEqual([]);
  });

  test("declining bubblewrap starts Belay, and it is not offered again", async () => {
    const machine = createLauncherMachine({ bubblewrap: false });

    machine.addMicromamba();

    expect(await answer(machine, machine.onTerminal([machine.launcher]), "n\n")).toMatchObject({ code: 0 });
    expect(await machine.belay()).toMatchObject({ code: 0, stderr: "" });
    expect(machine.lines("installs")).toEqual([]);
  });
});

describe.runIf(onLinux)("bubblewrap", () => {
  test("is installed once, and the host is told where", async () => {
    const machine = createLauncherMachine({ bubblewrap: false });
    const bwrap = machine.path("cache/belay/bwrap/current/bin/bwrap");

    machine.addMicromamba();

    for (const { stdout } of [await machine.belay(), await machine.belay()]) {
      expect(JSON.parse(stdout)).toMatchObject({ bwrap, PATH: machine.env.PATH });
    }

    expect(existsSync(bwrap)).toBe(true);
    expect(machine.lines("installs")).toHaveLength(1);
  });

  test("is not installed when BELAY_BWRAP is set, or for help or the version", async () => {
    const machine = createLauncherMachine({ bubblewrap: false });

    machine.addMicromamba();
    const chosen = await machine.belay([], { env: { BELAY_BWRAP: "/chosen" } });

    for (const args of [["--help"], ["run", "-h"], ["help", "run"], ["--version"]]) {
      expect(await machine.belay(args)).toMatchObject({ code: 0, stderr: "" });
    }

    expect(JSON.parse(chosen.stdout).bwrap).toBe("/chosen");
    expect(machine.lines("installs")).toEqual([]);
  });

  test.each([
    ["its install fails", (machine) => machine.addMicromamba("echo No route >&2; exit 1"), "No route"],
    ["there is no micromamba", () => {}, "not installed"],
  ])("when %s, Belay says once what to install and goes on", async (_, arrange, cause) => {
    const machine = createLauncherMachine({ bubblewrap: false });

    arrange(machine);
    const first = await machine.belay();

    expect(first.stderr).toContain(cause);
    expect(first.stderr).toContain("apt-get install bubblewrap");
    expect(JSON.parse(first.stdout)).not.toHaveProperty("bwrap");
    expect(await machine.belay()).toMatchObject({ code: 0, stderr: "" });
  });

  test("a cache folder that cannot be made does not stop Belay", async () => {
    const machine = createLauncherMachine({ bubblewrap: false });

    machine.addMicromamba();
    machine.write("cache", "a file");

    expect(await machine.belay()).toMatchObject({ code: 0, stderr: expect.stringContaining("Could not install") });
  });
});
