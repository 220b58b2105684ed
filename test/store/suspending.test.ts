import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { expect, onTestFinished, test, vi } from "vitest";
import { addConversation, makeHome, namesIn, withStore } from "./home.ts";

const source = (path) => JSON.stringify(new URL(`../../src/${path}`, import.meta.url));

test("Ctrl-Z inside a transaction suspends the process only once it has committed, each time", async () => {
  const home = makeHome();
  withStore(home, (store) => addConversation(store, "0"));
  const program = `
    import { suspendOnlyBetweenWrites } from ${source("cli/suspend.ts")};
    import { openDatabase } from ${source("host/store/open.ts")};
    suspendOnlyBetweenWrites();
    const database = openDatabase(${JSON.stringify(home)});
    const write = () => database.transaction(() => {
      database.run("UPDATE conversations SET name = name + 1");
      process.kill(process.pid, "SIGTSTP");
    });
    process.on("SIGCONT", () => setTimeout(write));
    setInterval(() => {}, 1000);
    console.log(process.pid);
    write();`;

  // The signal stops only a process that a shell's job control could continue.
  const job = 'set -m; "$0" --input-type=module -e "$1" </dev/null & read; kill -9 $!';
  const shell = spawn("/bin/bash", ["--norc", "-c", job, process.execPath, program], {
    env: {},
    stdio: ["pipe", "pipe", "inherit"],
  });
  const closed = once(shell, "close");
  onTestFinished(async () => {
    shell.stdin.end();
    await closed;
  });
  const pid = Number(String(await once(shell.stdout, "data")));
  const stateOf = () => execFileSync("ps", ["-o", "state=", "-p", String(pid)], { encoding: "utf8" })[0];

  for (const name of ["1", "2"]) {
    await vi.waitFor(() => expect([namesIn(home)[0], stateOf()]).toEqual([name, "T"]), { timeout: 10_000 });
    withStore(home, (store) => store.transaction(() => {}));
    process.kill(pid, "SIGCONT");
  }
});
