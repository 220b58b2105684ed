// Measures the memory that four subagents at work add to a server: npm run bench -- team
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { startApp } from "../src/testkit/app.ts";
import type { LoggedRequest } from "../src/testkit/model-server/requests.ts";
import { type Answer, bash, call, gate, read, reply, say, write } from "../src/testkit/model-server/script.ts";
import { descendantsOf } from "../src/testkit/processes.ts";
import { anonymousMegabytes, describeMachine, median } from "./figures.ts";

const NAMES = ["A", "B", "C", "D"];
const SAMPLES = 5;
const SETTLE_MS = 2000;
const MOST_MEGABYTES = 20;

/** What the host has gained, and what its children hold, while all four are in the middle of a reply. */
async function measure(type: "explorer" | "general"): Promise<{ host: number; children: number }> {
  const gates = new Map(NAMES.map((name) => [name, gate()]));

  function script({ messages }: LoggedRequest): Answer {
    const name = messages[0]?.text ?? "";
    const held = gates.get(name);
    const tasks = NAMES.map((prompt) => call("task", { description: prompt, prompt, subagent_type: type }));
    const change = held && type === "explorer" ? bash("wc notes.txt") : write(`${name}.txt`, name);
    const work = [
      read("notes.txt"),
      bash("grep -c line notes.txt"),
      change,
      reply(say("Done"), ...(held ? [held] : [])),
    ];
    const steps = name === "Lead" ? [reply(...tasks), say("Done")] : work;
    return steps[messages.filter(({ role }) => role === "assistant").length] as Answer;
  }

  await using app = await startApp({
    script,
    files: { "notes.txt": "A line of the notes, of some length.\n".repeat(800) },
  });
  await app.waitForEnd(await app.start("Alone", { mode: "auto" }));
  const pid = app.server?.pid as number;
  await setTimeout(SETTLE_MS);
  const before = anonymousMegabytes([pid]);

  const id = await app.start("Lead", { mode: "auto" });
  await Promise.all([...gates.values()].map(({ reached }) => reached));
  await setTimeout(SETTLE_MS);
  const host = anonymousMegabytes([pid]) - before;
  const children = anonymousMegabytes(descendantsOf(pid).map((one) => one.pid));

  for (const { release } of gates.values()) release();
  await app.waitForEnd(id);
  assert.equal(app.model.requests.at(-1)?.toolResults.filter((text) => / finished\./.test(text)).length, NAMES.length);
  assert.equal(NAMES.filter((name) => app.exists(`${name}.txt`)).length, type === "general" ? NAMES.length : 0);
  return { host, children };
}

console.log(describeMachine());
for (const type of ["explorer", "general"] as const) {
  const samples = [];
  for (let count = 0; count < SAMPLES; count++) samples.push(await measure(type));

  const hosts = samples.map(({ host }) => host);
  const isMet = median(hosts) < MOST_MEGABYTES;
  console.log(
    `Four of the type ${type}: ${median(hosts).toFixed(1)} MB more in the host (at most ${Math.max(...hosts).toFixed(1)}), ` +
      `${median(samples.map(({ children }) => children)).toFixed(1)} MB in their sandboxes. ` +
      `Target: under ${MOST_MEGABYTES} MB in the host, ${isMet ? "met" : "missed"}.`,
  );
  if (!isMet) process.exitCode = 1;
}
