import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { VERDICT_LIFETIME_MS } from "../../src/host/broker/authorizer.ts";
import { openPlace } from "../checkpoints/place.ts";
import { openRun } from "./bench.ts";

const write = (path, content) => ({ name: "write", args: { path, content } });
const read = { name: "read", args: { path: "a" } };

function toolThat(category, run) {
  const plan = () => ({ target: "it", needs: [{ kind: "own" }], prepare: async () => ({ run }) });
  return { name: "probe", category, parameters: z.unknown(), describe: () => "", plan };
}

function typesOfCalls({ store, run }) {
  return store.events.ofTypes(run.conversationId, ["call.started", "call.settled"]).map(({ type }) => type);
}

function fake(...toFake) {
  vi.useFakeTimers({ toFake });
  onTestFinished(() => void vi.useRealTimers());
}

/** Two writes on one card, both allowed. The first has run. */
async function approveBoth(place) {
  const { store, run, waits, batch } = openRun(place, { mode: "default", attended: true });
  const calls = [write("a", "A"), write("b", "B")];
  const both = batch(calls);

  async function answer(choice) {
    const { id, items } = await vi.waitUntil(() => store.approvals.waiting(run.conversationId)[0], { timeout: 20_000 });
    waits.answer(run.conversationId, "approval", id, { choice });
    return items;
  }

  const first = both.submit(0, calls[0].args);
  expect(await answer("once")).toHaveLength(2);
  await first;
  return { submit: (args = calls[1].args) => both.submit(1, args), answer };
}

test("an approved call runs once, however often it is submitted", async () => {
  await using place = openPlace();
  const { submit } = await approveBoth(place);
  const reply = await submit();

  expect(await submit({ path: "b", content: "again" })).toBe(reply);
  expect(place.tree()).toEqual({ a: "100644 A", b: "100644 B" });
});

test("an approval does not cover other arguments", async () => {
  await using place = openPlace();
  const { submit, answer } = await approveBoth(place);
  const reply = submit({ path: "b", content: "other" });

  expect((await answer("deny"))[0].preview.patch).toContain("+other");
  await reply;
  expect(place.tree()).toEqual({ a: "100644 A" });
});

test("an approval does not cover another target", async () => {
  await using place = openPlace();
  const { submit } = await approveBoth(place);

  expect((await submit({ path: "c", content: "B" })).content[0].text).toContain("now leads to");
  expect(place.tree()).toEqual({ a: "100644 A" });
});

test("an approval that was not used in time is asked for again", async () => {
  await using place = openPlace();
  const { submit, answer } = await approveBoth(place);
  fake("Date");
  vi.setSystemTime(Date.now() + VERDICT_LIFETIME_MS);
  const reply = submit();

  await answer("deny");
  await reply;
  expect(place.tree()).toEqual({ a: "100644 A" });
});

test("a quick read's start, its end and what the agent stores with it are one commit", async () => {
  await using place = openPlace({ a: "A" });
  const bench = openRun(place);
  const heard = [];
  const onSettled = (index, { content }) => heard.push([index, content[0].text]);
  const batch = bench.batch([read], { onSettled });
  bench.store.feed.onEvent(({ type }) => heard.push(type));

  fake("setTimeout");
  await batch.submit(0, read.args);
  // Listeners hear of an event once it is committed.
  expect(heard).toEqual([[0, "A"], "call.started", "call.settled"]);
});

test("a call is not settled if what is stored with it fails", async () => {
  await using place = openPlace();
  const bench = openRun(place);
  const call = write("a", "A");
  function onSettled() {
    throw new Error("No room");
  }

  await expect(bench.batch([call], { onSettled }).submit(0, call.args)).rejects.toThrow("No room");
  expect(typesOfCalls(bench)).toEqual(["call.started"]);
  expect(bench.run.ending.outcome).toBe("interrupted");
});

test("a slow read shows as running", async () => {
  await using place = openPlace();
  async function run() {
    await vi.waitUntil(() => typesOfCalls(bench).includes("call.started"), { timeout: 20_000 });
    return { state: "completed", text: "" };
  }
  const bench = openRun(place, { tools: [toolThat("info", run)] });

  expect(await bench.batch([{ name: "probe" }]).submit(0, {})).toMatchObject({ isError: false });
});

test("a call that can change something is on record before it runs", async () => {
  await using place = openPlace();
  const run = async () => ({ state: "completed", text: typesOfCalls(bench).join() });
  const bench = openRun(place, { tools: [toolThat("exec", run)] });

  expect((await bench.batch([{ name: "probe" }]).submit(0, {})).content[0].text).toBe("call.started");
});
