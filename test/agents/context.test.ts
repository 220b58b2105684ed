import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { fitSaid, joinParts } from "../../src/host/agents/builtin/said.ts";
import { estimateText } from "../../src/host/models/token-estimate.ts";
import { startApp } from "../../src/testkit/app.ts";
import { bash, read, reply, say, write } from "../../src/testkit/model-server/script.ts";
import { turn } from "../extensions/bench.ts";
import { files, LATER, POOR_SUMMARIES, runLongTask } from "./long-task.ts";

test("the person's words outlast several poor summaries, and only a summary breaks the cached prefix", async () => {
  const { misses, unexplained } = await runLongTask(26, (count) => POOR_SUMMARIES[count % 3]());
  expect(misses.length).toBeGreaterThan(2);
  expect(unexplained).toEqual([]);
});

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

  app.write({ "pkg/Claude.md": "Changed rule" });
  app.model.append(read("pkg/src/a.ts"), say("Done"));
  await turn(app, conversation.id, "Again");
  expect(app.model.requests.at(-1).messages.at(-1).text).toMatch(/under pkg\/.*Changed rule$/s);
});
