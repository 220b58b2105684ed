import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { z } from "zod";
import { openPlace } from "../checkpoints/place.ts";
import { openRun } from "./bench.ts";

/** Takes one call through the broker, in YOLO and with nobody to ask. `meanwhile` happens during its checkpoint. */
async function submit(place, call, meanwhile = (_run) => {}) {
  const { batch, changeSet } = openRun(place, { duringCheckpoint: meanwhile });
  const { content } = await batch([call]).submit(0, call.args);
  return { text: content[0].text, changes: await place.engine.endRun(changeSet) };
}

test("a call that the mode allowed must ask if the person has left that mode during its checkpoint", async () => {
  await using place = openPlace();
  const { text } = await submit(place, { name: "write", args: { path: "a", content: "A" } }, (run) =>
    run.emit({ type: "conversation.changed", extra: { sessionMode: "default" } }),
  );

  expect(text).toContain("needs approval");
  expect(place.tree()).toEqual({});
});

test("what an MCP tool changes in the workspace is in the turn's changes", async () => {
  await using place = openPlace({ a: "old" });
  async function run() {
    writeFileSync(join(place.workspace, "a"), "new");
    return { state: "completed", text: "Saved" };
  }
  const tool = {
    name: "mcp__files__save",
    category: "mcp",
    parameters: z.unknown(),
    describe: () => "",
    plan: (args) => ({ target: "save", needs: [{ kind: "mcp", args }], prepare: async () => ({ run }) }),
  };

  const { changes } = await submit(place, { name: tool.name, args: {}, tool });
  expect(changes?.files).toMatchObject([{ path: "a", kind: "modified" }]);
});
