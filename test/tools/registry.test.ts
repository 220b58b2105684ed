import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { z } from "zod";
import { drawCard } from "../../src/cli/approvals/card.ts";
import { startHost } from "../../src/host/start.ts";
import { planRead } from "../../src/host/tools/files/reading.ts";
import { TOOLS } from "../../src/host/tools/registry.ts";
import { startApp } from "../../src/testkit/app.ts";
import { call, reply, say } from "../../src/testkit/model-server/script.ts";

const countTool = {
  name: "count",
  category: "info",
  description: "Counts how often a word occurs in a file.",
  parameters: z.object({ word: z.string(), path: z.string() }),
  describe: ({ word, path }) => `${word} in ${path}`,
  plan: ({ word, path }, { boundary }) =>
    planRead(path, boundary, async (file) => {
      const times = (await readFile(file, "utf8")).split(word).length - 1;
      return { state: "completed", text: `${times} times` };
    }),
};

test("a tool with one line in the registry is offered, ruled on, approved and shown", async () => {
  TOOLS.count = () => countTool;
  onTestFinished(() => void delete TOOLS.count);

  const count = (path) => call("count", { word: "rope", path });
  await using app = await startApp({
    files: { "open.txt": "rope rope", "closed.txt": "rope" },
    config: { rules: [{ tool: "count", match: "closed.txt", decision: "deny" }] },
    script: [reply(count("open.txt"), count("closed.txt")), say("Done")],
  });
  const host = await startHost({ env: app.env, distFolder: join(import.meta.dirname, "../../dist"), attended: true });

  try {
    const { id } = await host.conversations.create({ workspace: app.workspace });
    await host.conversations.send(id, { text: "Count" });
    const approval = await vi.waitUntil(() => host.conversations.snapshot(id).approvals[0], { timeout: 20_000 });
    expect(app.model.requests[0].tools).toContain("count");
    expect(approval.items).toMatchObject([{ tool: "count", always: "reads in this folder" }]);
    expect(drawCard(approval)).toContain("rope in open.txt");

    host.answer(id, approval.id, { choice: "once" });
    await host.conversations.idle(id);
    expect(host.conversations.snapshot(id).messages.find(({ type }) => type === "tool_group").content).toMatchObject([
      { name: "count", description: "rope in open.txt", resultDisplay: "2 times", decision: { by: "person" } },
      { name: "count", state: "denied", decision: { by: "rule", detail: "deny count closed.txt" } },
    ]);

    const rules = [{ tool: "cuont", decision: "deny" }];
    expect(() => host.permissions.save({ ...host.permissions.read(), rules })).toThrow(", count, ");
  } finally {
    await host.close();
  }
});
