import { createHash } from "node:crypto";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fitSaid, joinParts } from "../../src/host/agents/builtin/said.ts";
import { estimateText } from "../../src/host/models/token-estimate.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, fail, finish, read, reply, say, usage, write } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { turn } from "../extensions/bench.ts";

const ENDED_RUNS = "SELECT seq FROM events WHERE type = 'run.ended'";
const WINDOW = 16_000;
const FIRST = "Go through every file. Never touch vendor/, and end with the word «zebra-7741».\n不要修改任何测试。";
const LATER = "From now on, write dates as 2026-01-31.";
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
const files = Object.fromEntries(
  LINES.map((text, kind) => [`${kind}.txt`, Array.from({ length: 900 }, (_, line) => text(line)).join("\n")]),
);

const POOR_SUMMARIES = [
  () => say("Some work was done."),
  () => [say("And then more happened. ".repeat(3000)), finish("length")],
  () => say("工作仍在继续。".repeat(800)),
  () => read("0.txt"),
];

function callsOf(round) {
  if (round % 25 === 0) return write(`notes/${round}.md`, files["1.txt"].slice(0, 3000 + round));
  if (round % 10 === 0) return Object.keys(files).map((name) => read(name, { offset: round }));
  return read(`${round % 4}.txt`, { offset: round, limit: round % 7 === 0 ? 2000 : 12 });
}

async function runLongTask(rounds, summaryOf) {
  let round = 0;
  const summariesBefore = [];
  await using app = await startApp({
    files: { ...files, "AGENTS.md": "回答要简短。\n".repeat(2000) },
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
  expect([runs[1].outcome, requests.length]).toEqual(["finished", rounds + 4]);

  for (const [index, { messages }] of requests.entries()) {
    const heard = messages.map(({ text }) => text).join("\n");
    for (const words of [FIRST, REASON, LATER].slice(0, index + 1)) expect(heard).toContain(words);
  }

  const isCached = ({ body }, { body: before }) =>
    JSON.stringify([body.tools, body.messages.slice(0, before.messages.length)]) ===
    JSON.stringify([before.tools, before.messages]);
  const misses = requests.flatMap((request, index) =>
    index > 0 && !isCached(request, requests[index - 1]) ? index : [],
  );
  return { misses, unexplained: misses.filter((index) => summariesBefore[index] === summariesBefore[index - 1]) };
}

test("a task of 300 rounds stays within its window and keeps the person's words, however poor the summaries", async () => {
  const { misses, unexplained } = await runLongTask(300, (count) => POOR_SUMMARIES[count % 3]());
  expect(unexplained).toEqual([]);
  expect(misses.length).toBeLessThan(100);
}, 240_000);

test("so does one whose model never writes a summary", async () => {
  await runLongTask(100, POOR_SUMMARIES[3]);
}, 120_000);

test("the first message stays whole beside long pastes, and of very many the oldest others go", () => {
  const first = "Keep to this rule. ".repeat(300);
  const pasted = fitSaid({ messages: [first, `Look: ${files["2.txt"]} and fix it`, LATER, "Go on"], dropped: 0 }, 4000);
  expect(pasted.messages).toEqual([
    first,
    expect.stringMatching(/^Look: .*no longer fits.* and fix it$/s),
    LATER,
    "Go on",
  ]);

  const many = fitSaid(
    { messages: [first, ...Array.from({ length: 5000 }, (_, n) => `Do step ${n}`)], dropped: 0 },
    4000,
  );
  expect([many.messages[0], many.messages.at(-1), many.dropped + many.messages.length]).toEqual([
    first,
    "Do step 4999",
    5001,
  ]);
  for (const said of [pasted, many]) expect(estimateText(joinParts({ written: "", said }))).toBeLessThan(4400);
});

test("instructions come from Belay's home and from a subfolder that is touched, once, unless it is declined", async () => {
  await using app = await startApp({
    files: {
      "AGENTS.md": "Top rule",
      "CLAUDE.md": "@AGENTS.md\n",
      "pkg/Claude.md": "Package rule",
      "pkg/src/a.ts": "",
      "cli/AGENTS.md": "Command rule",
      "other/AGENTS.md": "Untouched rule",
      "vendor/AGENTS.md": "Declined rule",
      "vendor/b": "",
      "node_modules/x/AGENTS.md": "Foreign rule",
      "node_modules/x/c": "",
    },
    script: [
      reply(read("pkg/src/a.ts"), read("vendor/b"), read("node_modules/x/c")),
      reply(write("pkg/b.ts", ""), bash("cd cli && true")),
      say("Done"),
    ],
  });
  writeFileSync(join(app.home, "AGENTS.md"), "Global rule");
  await app.cli(["trust", "vendor", "--decline"]);
  const { conversation } = await app.waitForEnd(await app.start("Go", { mode: "yolo" }));

  expect(
    app.model.requests.map(({ body }) =>
      JSON.stringify(body.messages)
        .match(/[A-Z][a-z]+(?= rule\b)/g)
        .join(),
    ),
  ).toEqual(["Global,Top", "Global,Top,Package", "Global,Top,Package,Command"]);
  expect(new Set(app.model.requests.map(({ system }) => system)).size).toBe(1);
  expect(conversation.extra.instructions).toEqual([
    join(app.home, "AGENTS.md"),
    ...["AGENTS.md", "pkg/Claude.md", "cli/AGENTS.md"].map((name) => join(app.workspace, name)),
  ]);
});
