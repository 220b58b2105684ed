import { describe, expect, test } from "vitest";
import { createMachine, until } from "./machine.ts";

/** apt-get and sudo are scripts that record their arguments, so nothing is installed. */
function createDebian(userId) {
  const machine = createMachine(["bin", "scripts", "package.json"]);
  const finder = machine.write(
    "app/find.js",
    `import { requireChromium } from "./scripts/setup/chromium.js";
     process.getuid = () => ${userId};
     await requireChromium().then(console.log, (error) => console.log(error.message));`,
  );

  machine.script("packaged", "true");
  machine.script("path/sudo", 'echo sudo >> calls; exec "$@"');
  machine.script("path/apt-get", 'echo "$1" >> calls; [ "$1" = update ] || /bin/cp packaged path/chromium');

  return {
    ...machine,
    finder,
    find: async (env) => (await machine.run(process.execPath, [finder], { env })).stdout.trim(),
  };
}

describe.runIf(process.platform === "linux")("the tests' browser", () => {
  test("is installed once by root", async () => {
    const machine = createDebian(0);

    expect([await machine.find(), await machine.find()]).toEqual(Array(2).fill(machine.path("path/chromium")));
    expect(machine.lines("calls")).toEqual(["update", "install"]);
  });

  test("is installed through sudo on a terminal, after asking", async () => {
    const machine = createDebian(1000);
    const command = `'${process.execPath}' '${machine.finder}'`;
    const { child, output, ended } = machine.start("/usr/bin/script", ["--quiet", "--command", command, "/dev/null"]);

    await until(() => expect(output.stdout).toContain("[Y/n]"));
    expect(machine.lines("calls")).toEqual([]);
    child.stdin.write("y\n");

    expect((await ended).stdout).toContain(machine.path("path/chromium"));
    expect(machine.lines("calls")).toEqual(["sudo", "update", "sudo", "install"]);
  });

  test("is otherwise named, with the command that installs it", async () => {
    const machine = createDebian(1000);

    expect(await machine.find()).toContain("sudo apt-get install chromium");
    expect(machine.lines("calls")).toEqual([]);
  });

  test("is the one in BELAY_CHROMIUM, and a wrong setting is an error", async () => {
    const machine = createDebian(0);

    machine.script("path/chromium", "true");

    expect(await machine.find({ BELAY_CHROMIUM: "./packaged" })).toBe(machine.path("packaged"));
    expect(await machine.find({ BELAY_CHROMIUM: "/missing" })).toContain("BELAY_CHROMIUM is set to /missing");
  });
});
