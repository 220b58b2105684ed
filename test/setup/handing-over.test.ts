import { expect, onTestFinished, test } from "vitest";
import { createLauncherMachine } from "./launcher-machine.ts";
import { isRunning, until } from "./machine.ts";

async function startHost(host) {
  const machine = createLauncherMachine({ host });

  machine.addNode("path/node");
  const launcher = machine.startOnOldNode();
  await until(() => expect(launcher.output.stdout).toContain("\n"));

  return launcher;
}

const stayAlive = `console.log("ready"); setInterval(() => {}, 1000);`;

// Signals are passed on in order, so a copy of an earlier one would be printed before the last.
const printingHost = `
  for (const signal of ["SIGINT", "SIGHUP"]) process.on(signal, () => console.log(signal));
  process.on("SIGTERM", () => setImmediate(() => process.exit(7)));
  ${stayAlive}`;

test("each signal sent to the launcher reaches the host, and the host's exit code comes back", async () => {
  const { child, output, ended } = await startHost(printingHost);
  let expected = "ready\n";

  for (const signal of ["SIGINT", "SIGHUP", "SIGINT"]) {
    expected += `${signal}\n`;
    child.kill(signal);
    await until(() => expect(output.stdout).toBe(expected));
  }

  child.kill("SIGTERM");

  expect(await ended).toMatchObject({ code: 7, stdout: expected });
});

test("Ctrl-C, which goes to the whole process group, reaches the host only once", async () => {
  const { child, output, ended } = await startHost(printingHost);

  // The launcher is held back, or the system could merge its copy with the original.
  child.kill("SIGSTOP");
  process.kill(-child.pid, "SIGINT");
  await until(() => expect(output.stdout).toContain("SIGINT"));
  child.kill("SIGCONT");

  child.kill("SIGHUP");
  await until(() => expect(output.stdout).toContain("SIGHUP"));
  child.kill("SIGTERM");

  expect(await ended).toMatchObject({ code: 7, stdout: "ready\nSIGINT\nSIGHUP\n" });
});

test("a host that dies of a signal makes the launcher die of it", async () => {
  const { child, ended } = await startHost(stayAlive);

  child.kill("SIGTERM");

  expect(await ended).toMatchObject({ code: null, signal: "SIGTERM" });
});

test("a launcher that is killed outright takes even a busy host with it", async () => {
  const { child, output } = await startHost("console.log(process.pid); for (;;);");
  const host = Number(output.stdout);

  onTestFinished(() => void (isRunning(host) && process.kill(host, "SIGKILL")));
  expect(host).not.toBe(child.pid);
  child.kill("SIGKILL");

  await until(() => expect(isRunning(host)).toBe(false));
});
