import { randomUUID } from "node:crypto";
import { describe, expect, onTestFinished, test } from "vitest";
import { MAX_RUNNING_JOBS } from "../../src/host/tools/bash/bash.ts";
import { jobsTool } from "../../src/host/tools/bash/jobs.ts";
import { makePlace, uniqueSleep } from "../sandbox/place.ts";

async function makeJobPlace(env = {}) {
  const place = await makePlace({ env });
  onTestFinished(() => place.jobs.close());
  const tool = jobsTool(place.jobs);

  const ask = async (args, { conversationId = place.id, signal = new AbortController().signal } = {}) => {
    const plan = tool.plan(tool.parameters.parse(args), { conversationId, boundary: place.boundary });
    return (await plan.prepare()).run({ id: randomUUID(), signal, print() {} });
  };
  const start = async (command, options = {}) => {
    const outcome = await place.bash(command, { background: true, ...options });
    return { ...outcome, id: /job-\w+/.exec(outcome.text)?.[0] };
  };
  return { ...place, ask, start };
}

describe.each([
  ["bubblewrap", {}],
  ["none", { BELAY_BWRAP: "/nonexistent" }],
])("with sandbox %s", (_kind, env) => {
  test("a job outlives its call, gives each piece of output once, and is stopped whole", async () => {
    const { start, ask, write } = await makeJobPlace(env);
    const { sleep, alive } = uniqueSleep();

    const { id, state, text } = await start(
      `echo one; ${sleep} & until [ -e go ]; do sleep 0.02; done; echo two; ${sleep}`,
    );
    expect(state).toBe("completed");
    expect(text).toMatch(/^one\n\n\[job-\w+ is running/);
    expect((await ask({ action: "read", id, wait: "exit", timeout: 0.05 })).text).toBe(
      `[No new output. ${id} is running]`,
    );

    const reading = ask({ action: "read", id, wait: "output" });
    write("project/go", "");
    expect((await reading).text).toBe(`two\n\n[${id} is running]`);
    await expect.poll(alive).toBe(2);

    await ask({ action: "stop", id });
    expect(alive()).toBe(0);
    expect((await ask({ action: "list" })).text).toContain(`${id} was stopped: echo one`);
  });
});

test("a job that dies at once is a failed call", async () => {
  const { start } = await makeJobPlace();
  expect(await start("echo no such script; exit 3")).toMatchObject({
    state: "failed",
    text: expect.stringMatching(/^no such script\n\n\[job-\w+ exited with code 3/),
  });
});

test("Stop of its turn ends a job, and any other end of the turn does not", async () => {
  const { start, jobs, id } = await makeJobPlace();
  const turns = ["finished", "failed", "stopped"].map((outcome) => ({ outcome, controller: new AbortController() }));
  for (const { outcome, controller } of turns) {
    await start("echo up; sleep 60", { signal: controller.signal });
    controller.abort({ outcome });
  }
  await expect.poll(() => jobs.list(id).map(({ status }) => status)).toEqual(["running", "running", "stopped"]);
});

test("the start and the end of a flood are kept, and the gap is told", async () => {
  const { start, ask, write, jobs, id: conversationId } = await makeJobPlace();
  const { id } = await start("echo up; until [ -e go ]; do sleep 0.02; done; seq 200000");
  write("project/go", "");

  const { text } = await ask({ action: "read", id, wait: "exit" });
  expect(text).toMatch(/^1\n2\n/);
  expect(text).toMatch(/200000\n\n\[job-\w+ exited with code 0\]$/);
  expect(await jobs.read(conversationId, id)).toMatch(
    /^up\n1\n.{19995}\n\[1088898 characters were not kept\]\n.{180000}$/s,
  );
});

test("a job past the limit is refused and does not run, and forgetting the conversation ends the rest", async () => {
  const { start, has, jobs, id } = await makeJobPlace();
  const { sleep, alive } = uniqueSleep();
  await Promise.all(Array.from({ length: MAX_RUNNING_JOBS }, () => start(`echo up; ${sleep}`)));

  await expect(start("touch ran")).rejects.toThrow("which is the limit");
  expect(has("project/ran")).toBe(false);

  await expect.poll(alive).toBe(MAX_RUNNING_JOBS);
  await jobs.forget(id);
  expect(alive()).toBe(0);
});

test("another conversation can neither read nor stop a job", async () => {
  const { start, ask, jobs, id: owner } = await makeJobPlace();
  const { id } = await start("echo up; sleep 60");
  const stranger = randomUUID();

  await expect(ask({ action: "stop", id }, { conversationId: stranger })).rejects.toThrow(`There is no job ${id}`);
  await expect(jobs.read(stranger, id)).rejects.toThrow(`There is no job ${id}`);
  expect(jobs.list(owner)).toMatchObject([{ status: "running" }]);
});
