import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, readlinkSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { waitFor } from "../../src/testkit/wait.ts";
import { childrenOf, commandLineOf, KEY, makePlace, sandboxesOf, serve, uniqueSleep } from "./place.ts";

/** The first process of the sandbox that waits for the next command. */
const waiting = () =>
  waitFor("a sandbox to be ready", () =>
    sandboxesOf()
      .flatMap(childrenOf)
      .find((pid) => commandLineOf(pid) === "/bin/sh\0-s\0" && childrenOf(pid).length === 0),
  );

describe.each(["/tmp", "/var/tmp"])("under %s", (under) => {
  test("the next command gets the same sandbox, in which nothing has run meanwhile", async () => {
    const { bash, write, outside, root } = await makePlace({ under });
    write("home/.netrc", KEY);
    outside("git init -q 'my project'");
    const cwd = join(root, "my project");
    await bash("true", { cwd });
    const pid = await waiting();
    const namespace = readlinkSync(`/proc/${pid}/ns/pid`);
    await expect.poll(() => readFileSync(`/proc/${pid}/status`, "utf8")).toMatch(/^State:\s+T/m);

    const { text } = await bash('readlink /proc/self/ns/pid; echo "あ\'s"; exit 3', { cwd });
    expect(text).toBe(`${namespace}\nあ's\n\n[Exit code 3]`);
  });

  test.each([
    ["a new secret", `mkdir home/.aws; echo ${KEY} > home/.aws/credentials`],
    ["a secret that is saved anew", `echo ${KEY} > new; mv new home/.netrc`],
    ["a secret's folder that is made anew", `rm -r home/.ssh; mkdir home/.ssh; echo ${KEY} > home/.ssh/key`],
    ["a change of git's configuration", "git -C project config user.name Other"],
    ["a project that is made anew", "mv project old; git init -q project"],
  ])("%s between two commands is heeded", async (_, change) => {
    const { bash, write, outside, read } = await makePlace({ under });
    for (const secret of ["home/.netrc", "home/.ssh/key"]) write(secret, KEY);
    outside("git init -q project");
    await bash("true");
    await waiting();
    outside(change);

    const { text } = await bash("grep -r sk-test ~; echo ok > made; test -w .git/hooks || echo guarded");
    expect(text).toBe("guarded\n");
    expect(read("project/made")).toBe("ok\n");
  });
});

test("a kept sandbox whose mounts a job has moved is not used", async () => {
  const { bash, root, write, read, own, outside } = await makePlace({ under: "/tmp" });
  await bash(`echo up; until [ -e go ]; do sleep 0.01; done; mv ${root} /tmp/moved`, { background: true });
  await bash("true");
  await waiting();
  write("project/go", "");
  await waitFor("the job's move", () => outside(`ls ${own.scratch}`).includes("moved"));

  await bash(`echo ok > ${root}/project/made`);
  expect(read("project/made")).toBe("ok\n");
});

test("a command's output is whole and its own, whatever it ends in or does to the pipe", async () => {
  const { bash } = await makePlace();
  const unblock = "perl -MFcntl -e 'fcntl(STDOUT, F_SETFL, O_NONBLOCK)'";

  expect((await bash(`${unblock}; printf 'a\\0'`)).text).toBe("a\0");
  expect((await bash("grep flags /proc/self/fdinfo/1")).text).toMatch(/flags:\s+0*100001\n/);
  expect((await bash("seq 300000")).text).toMatch(/\n300000\n/);
  expect((await bash("printf b")).text).toBe("b");
});

test("what a command leaves running ends with it, and the next gets a new sandbox", async () => {
  const { bash } = await makePlace();
  const { sleep, alive } = uniqueSleep();
  await bash("true");

  expect((await bash(`${sleep} &`)).text).toMatch(/left running were ended/);
  expect(alive()).toBe(0);
  expect((await bash("echo ok")).text).toBe("ok\n");
});

test("the network of one command is not there for the next", async () => {
  const { bash } = await makePlace();
  const { url } = await serve((_, reply) => reply.end());
  const connect = `curl -fs ${url}`;

  expect((await bash(connect, { hosts: [url] })).state).toBe("completed");
  await waiting();
  expect((await bash(connect)).state).toBe("failed");
});

test("a command runs although the kept sandbox has died", async () => {
  const { bash } = await makePlace();
  await bash("true");
  process.kill(Number(await waiting()), "SIGKILL");
  await expect.poll(() => sandboxesOf()).toEqual([]);

  expect((await bash("echo ok")).text).toBe("ok\n");
});

test("Stop ends a command in a kept sandbox, and keeps its output", async () => {
  const { bash, endRun } = await makePlace();
  const { sleep, alive } = uniqueSleep();
  await bash("true");
  await waiting();

  const outcome = await bash(`echo begun; ${sleep}`, { print: endRun });
  expect(outcome).toEqual({ state: "canceled", text: expect.stringMatching(/^begun\n/) });
  expect(alive()).toBe(0);
});

test("a kept sandbox ends with its run", async () => {
  const { bash, endRun } = await makePlace();
  await bash("true");
  await waiting();

  endRun();
  await expect.poll(() => sandboxesOf()).toEqual([]);
});

test("a sandbox that waits for its command ends with a killed host", async () => {
  const { env, workspace } = await makePlace();
  const script = `
    const { openShell } = await import(${JSON.stringify(join(import.meta.dirname, "shell.ts"))});
    await (await openShell(process.env, ${JSON.stringify(workspace)})).bash("true");
    console.log("done");`;
  const host = spawn(process.execPath, ["--input-type=module", "-e", script], { env });
  onTestFinished(() => void host.kill("SIGKILL"));
  await once(host.stdout, "data");
  const processes = await waitFor("a sandbox to be ready", () => {
    const found = sandboxesOf(host.pid).flatMap((pid) => [pid, ...childrenOf(pid)]);
    return found.some((pid) => commandLineOf(pid) === "/bin/sh\0-s\0") && found;
  });

  host.kill("SIGKILL");
  await expect.poll(() => processes.filter(commandLineOf)).toEqual([]);
});
