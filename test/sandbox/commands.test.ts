import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { KEY, makePlace, uniqueSleep } from "./place.ts";

const patiently = { timeout: 15_000 };

describe.each([
  { kind: "bubblewrap", env: {}, detach: "setsid" },
  { kind: "none", env: { BELAY_BWRAP: "/missing/bwrap" }, detach: "nohup" },
])("with sandbox $kind", ({ kind, env, detach }) => {
  test("a command runs in the workspace, and its need says whether it is confined", async () => {
    const { sandbox, plan, bash, read } = await makePlace({ env });

    expect(sandbox.status.kind).toBe(kind);
    expect(plan({ command: "ls" }).needs).toEqual([{ kind: "command", command: "ls", confined: kind !== "none" }]);
    expect(await bash("printf '%s' \"it's 好\" > note")).toEqual({
      state: "completed",
      exitCode: 0,
      text: "[No output]",
    });
    expect(read("project/note")).toBe("it's 好");
  });

  test("stdout and stderr keep their order, also when opened by name, and stdin is closed", async () => {
    const { bash } = await makePlace({ env });
    const { text } = await bash("cat; for i in $(seq 50); do echo a; echo b >&2; echo c > /dev/stderr; done");
    expect(text).toBe("a\nb\nc\n".repeat(50));
  });

  test("a failure carries its exit code", async () => {
    const { bash } = await makePlace({ env });
    expect(await bash("echo no; exit 7")).toEqual({ state: "failed", exitCode: 7, text: "no\n\n[Exit code 7]" });
    expect((await bash("kill -KILL $$")).text).toBe("[Exit code 137]");
    expect((await bash("if then")).text).toMatch(/syntax error[\s\S]*Exit code 2/);
  });

  test("long output is cut for the model and kept whole, where a command can read it", async () => {
    const { bash } = await makePlace({ env });
    const { text, outputFile = "" } = await bash("seq 200000");

    expect(text).toMatch(/^1\n[\s\S]*Cut here[\s\S]*\n200000\n$/);
    expect(readFileSync(outputFile, "utf8").split("\n")).toHaveLength(200_001);
    expect((await bash(`wc -l < ${outputFile}`)).text).toBe("200000\n");
  });

  test("a character split between writes is shown whole while the command runs", async () => {
    const { bash, write } = await makePlace({ env });
    let shown = "";
    const print = (text: string) => {
      shown += text;
      write("project/seen", "");
    };
    await bash(String.raw`printf 'a\xe5'; until [ -e seen ]; do sleep 0.01; done; printf '\xa5\xbd'`, { print });
    expect(shown).toBe("a好");
  });

  test("a background process neither holds the call nor outlives it", async () => {
    const { bash } = await makePlace({ env });
    const { sleep, alive } = uniqueSleep();
    expect(await bash(`${sleep} & echo hi`)).toEqual({
      exitCode: 0,
      state: "completed",
      text: expect.stringMatching(/^hi\n\n\[Processes .* were ended.*background: true/),
    });
    expect(alive()).toBe(0);
  });

  test("a timeout ends every process, and says that the command may have partly run", async () => {
    const { bash } = await makePlace({ env });
    const { sleep, alive } = uniqueSleep();
    const outcome = await bash(`trap '' TERM; ${sleep} & ${sleep}`, { timeout: 0.3 });

    expect(outcome).toEqual({ state: "failed", text: expect.stringMatching(/timed out after 0.3 s.*partly run/) });
    expect(alive()).toBe(0);
  });

  test("Stop ends every process and keeps the output so far", async () => {
    const { bash } = await makePlace({ env });
    const { sleep, alive } = uniqueSleep();
    const stop = new AbortController();
    const outcome = bash(`echo begun; ${detach} ${sleep} & ${sleep}`, { signal: stop.signal });
    await expect.poll(alive, patiently).toBe(2);
    stop.abort();

    expect(await outcome).toEqual({ state: "canceled", text: expect.stringMatching(/^begun\n[\s\S]*partly run/) });
    expect(alive()).toBe(0);
  });

  test("Stop while the command is still starting leaves no process", async () => {
    const { bash } = await makePlace({ env });
    const { sleep, alive } = uniqueSleep();
    for (let delayMs = 1; delayMs <= 20; delayMs++) {
      expect((await bash(`${sleep} & ${sleep}`, { signal: AbortSignal.timeout(delayMs) })).state).toBe("canceled");
      expect(alive()).toBe(0);
    }
  });

  test("a killed host leaves no process", async () => {
    const place = await makePlace({ env });
    const { sleep, alive } = uniqueSleep();
    const script = [join(import.meta.dirname, "host.ts"), place.workspace, `${detach} ${sleep} & ${sleep}`];
    const host = spawn(process.execPath, script, { env: place.env, stdio: "ignore" });
    onTestFinished(() => void host.kill("SIGKILL"));
    await expect.poll(alive, patiently).toBe(2);

    host.kill("SIGKILL");
    await once(host, "exit");
    await expect.poll(alive, patiently).toBe(0);
  });

  test("only listed variables get through, and no password of a proxy", async () => {
    const { bash } = await makePlace({ env: { ...env, https_proxy: `http://me:${KEY}@127.0.0.1:9`, LANG: "C.UTF-8" } });
    const { text } = await bash("env");

    expect(text).toContain("LANG=C.UTF-8");
    expect(text).not.toMatch(new RegExp(`${KEY}|BELAY_`));
    expect(text).toMatch(/^https_proxy=http:\/\/127[\d.]+:\d+$/m);
  });

  test("a command of the greatest length runs", async () => {
    const { bash } = await makePlace({ env });
    expect((await bash(`printf ${"x".repeat(119_985)} | wc -c`)).text).toBe("119985\n");
  });
});

test.each([
  [{ command: " \n" }, /empty/],
  [{ command: "a\0b" }, /NUL/],
  [{ command: "好".repeat(40_001) }, /at most 120000 bytes/],
  [{ command: "ls", timeout: 60_000 }, /3600/],
  [{ command: "ls", timeout: 0 }, /timeout/],
])("bad arguments are refused with their cause (%#)", async (args, cause) => {
  const { plan } = await makePlace();
  expect(() => plan(args)).toThrow(cause);
});

test("a call that is already stopped runs nothing", async () => {
  const { bash, has } = await makePlace();
  expect((await bash("touch made", { signal: AbortSignal.abort() })).state).toBe("canceled");
  expect(has("project/made")).toBe(false);
});

test("a workspace that is gone is named", async () => {
  const { bash, workspace } = await makePlace();
  rmSync(workspace, { recursive: true });
  await expect(bash("ls")).rejects.toThrow(`${workspace} is gone`);
});

test("a block is explained although a pipe hides the exit code, and mere talk of an error is not", async () => {
  const { bash } = await makePlace();
  expect(await bash("touch /etc/file 2>&1 | tail -1")).toMatchObject({
    state: "completed",
    text: expect.stringContaining("Sandbox: only the workspace"),
  });
  expect((await bash("echo retries on ECONNREFUSED or EROFS")).text).toBe("retries on ECONNREFUSED or EROFS\n");
});

test("a command can read the conversation's uploads, and not change them", async () => {
  const { bash, own, outside } = await makePlace();
  outside(`mkdir -p ${own.uploads}; echo sent > ${own.uploads}/file`);
  expect((await bash(`cat ${own.uploads}/file; rm ${own.uploads}/file`)).text).toMatch(
    /^sent\n.*Read-only file system/,
  );
});
