import { createHash } from "node:crypto";
import { expect } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { bash, fail, finish, read, reply, say, usage, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { turn } from "../extensions/bench.ts";

const ENDED_RUNS = "SELECT seq FROM events WHERE type = 'run.ended'";
const WINDOW = 16_000;
const FIRST = "Go through every file. Never touch vendor/, and end with the word «zebra-7741».\n不要修改任何测试。";
export const LATER = "From now on, write dates as 2026-01-31.";
const FOLDER_RULE = "Notes in this folder end with a full stop.";
const REASON = "Those are my only copies";

/** Worse than any real tokenizer: two tokens for a Chinese character, one for a digit, and one for three of the rest. */
function tokensOf({ body }) {
  const text = JSON.stringify([body.messages, body.tools]);
  const count = (pattern) => text.length - text.replace(pattern, "").length;
  return Math.ceil(text.length / 3 + count(/\d/g) * (2 / 3) + count(/[^ -~]/g) * (5 / 3));
}

const serving = (answer) => (request) =>
  tokensOf(request) > WINDOW
    ? fail(400, { error: { message: "The request exceeds the available context size." } })
    : reply(...[answer(request)].flat(), usage(tokensOf(request), 20));

const hashOf = (seed, encoding) => createHash("sha256").update(`${seed}`).digest(encoding);
const LINES = [
  (line) => `The quick brown fox jumps over the lazy dog, for the ${line}th time.`,
  (line) => `第${line}条：甲方应当在收到货物之后三十日内支付全部价款，逾期按日计息。`,
  (line) => `${line},${line * 7919},${line * 104729},${line * 1299709}`,
  (line) => hashOf(line, "base64"),
];
export const files = Object.fromEntries(
  LINES.map((text, kind) => [`${kind}.txt`, Array.from({ length: 900 }, (_, line) => text(line)).join("\n")]),
);

export const POOR_SUMMARIES = [
  () => say("Some work was done."),
  () => [say("And then more happened. ".repeat(3000)), finish("length")],
  () => say("工作仍在继续。".repeat(800)),
  () => read("0.txt"),
];

function callsOf(round) {
  if (round % 25 === 0) return write(`notes/${round}.md`, files["1.txt"].slice(0, 3000 + round));
  if (round % 25 < 9)
    return [read("notes/a", { offset: round, limit: 1 }), read(`${round % 4}.txt`, { offset: round, limit: 25 })];
  if (round % 10 === 0) return Object.keys(files).map((name) => read(name, { offset: round }));
  return read(`${round % 4}.txt`, { offset: round, limit: round % 7 === 0 ? 2000 : 12 });
}

export async function runLongTask(rounds, summaryOf) {
  let round = 0;
  const summariesBefore = [];
  await using app = await startApp({
    files: {
      ...files,
      "notes/AGENTS.md": FOLDER_RULE,
      "notes/a": "a\n".repeat(400),
      "AGENTS.md": "回答要简短。\n".repeat(2000),
    },
    config: ({ baseUrl }) => ({ routes: { local: { baseUrl, models: [{ id: "m1", contextWindow: WINDOW }] } } }),
    side: serving(() => summaryOf(app.model.sideRequests.length)),
    script: serving(() => {
      summariesBefore.push(app.model.sideRequests.length);
      if (summariesBefore.length === 1) return bash("rm *.txt");
      return summariesBefore.length === 2 || ++round > rounds ? say("Done") : callsOf(round);
    }),
  });
  const id = await app.start(FIRST);
  await app.answer(await app.waitForApproval(id), { choice: "deny", reason: REASON });
  await app.waitForEnd(id);

  await app.restart();
  await app.api.changeConversation({ params: { conversationId: id }, body: { mode: "yolo" } });
  await app.send(id, LATER);
  await waitFor("the last round", () => round > rounds || app.sql(ENDED_RUNS).length > 1, 200_000);
  const { runs } = await app.waitForEnd(id);
  await turn(app, id, "Thanks");

  const { requests, sideRequests } = app.model;
  expect(Math.max(...[...requests, ...sideRequests].map(tokensOf))).toBeLessThanOrEqual(WINDOW);
  expect([runs.at(-1).outcome, requests.length]).toEqual(["finished", rounds + 4]);

  for (const [index, { messages }] of requests.entries()) {
    const heard = messages.map(({ text }) => text).join("\n");
    for (const words of [FIRST, REASON, LATER].slice(0, index + 1)) expect(heard).toContain(words);
    if (index > 2 && (index - 2) % 25 < 9 && index - 2 <= rounds) expect(heard).toContain(FOLDER_RULE);
  }

  const isCached = ({ body }, { body: before }) =>
    JSON.stringify([body.tools, body.messages.slice(0, before.messages.length)]) ===
    JSON.stringify([before.tools, before.messages]);
  const misses = requests.flatMap((request, index) =>
    index > 0 && !isCached(request, requests[index - 1]) ? index : [],
  );
  return { misses, unexplained: misses.filter((index) => summariesBefore[index] === summariesBefore[index - 1]) };
}
