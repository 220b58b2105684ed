import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { fail, read, reply, say } from "../../src/testkit/model-server/script.ts";

const PIXEL = Buffer.from(
  "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==",
  "base64",
);
const overflow = fail(400, { error: { message: "This model's maximum context length is 20000 tokens." } });
const withModel =
  (api, model) =>
  ({ baseUrl }) => ({ routes: { local: { api, baseUrl, models: [{ id: "m1", ...model }] } } });

async function turn(app, id, text) {
  await app.send(id, text);
  return (await app.waitForEnd(id)).runs.at(-1);
}

test.each(["openai-completions", "anthropic-messages"])(
  "an overflow compacts once and goes on over %s",
  async (api) => {
    await using app = await startApp({
      config: withModel(api, { contextWindow: 20_000 }),
      side: say("The person sent filler."),
      script: [say("One"), say("Two"), overflow, say("Three"), say("Four"), overflow, overflow],
    });
    const filler = "filler ".repeat(3000);
    const conversationId = await app.start(`Early ${filler}`);
    await app.waitForEnd(conversationId);
    await turn(app, conversationId, filler);

    expect((await turn(app, conversationId, "Go on")).outcome).toBe("finished");
    const sent = JSON.stringify(app.model.requests[3].messages);
    expect(sent).toContain("The person sent filler.");
    expect(sent).toContain("Early");
    expect(sent.length).toBeLessThan(filler.length * 1.5);
    const { requests, compactions } = await app.api.getConversationUsage({ params: { conversationId } });
    expect(requests.some(({ purpose }) => purpose === "compaction")).toBe(true);
    expect(compactions).toHaveLength(1);
    expect(compactions[0].tokensAfter).toBeLessThan(compactions[0].tokensBefore);

    await turn(app, conversationId, filler);
    expect((await turn(app, conversationId, "Again")).failure.code).toBe("CONTEXT_WINDOW_EXCEEDED");
    expect(app.model.requests).toHaveLength(7);
  },
);

test.each(["openai-completions", "anthropic-messages"])(
  "content that is refused for good is left out over %s",
  async (api) => {
    await using app = await startApp({
      files: { "big.png": PIXEL },
      config: withModel(api, { input: ["text", "image"] }),
      script: ({ messages }) => {
        if (messages.some(({ images }) => images.length > 0))
          return fail(400, { error: { message: "Image too large" } });
        if (messages.some(({ text }) => text.includes("poison")))
          return fail(400, { error: { message: "Not allowed" } });
        return messages.length === 1 ? read("big.png") : say("Fine");
      },
    });
    const id = await app.start("Look", { mode: "yolo" });
    const { runs, messages } = await app.waitForEnd(id);

    expect(runs[0].outcome).toBe("finished");
    expect(messages.at(-1).content.content).toContain("refused an image");
    expect((await turn(app, id, "Some poison")).failure.code).toBe("INVALID_REQUEST");
    expect((await turn(app, id, "Something else")).outcome).toBe("finished");

    // What was left out stays out, at no further request.
    await app.restart();
    expect(await turn(app, id, "And more")).toMatchObject({ outcome: "finished", usage: { requests: 1 } });
    expect(app.model.requests.at(-1).messages.map(({ text }) => text)).toContain("Something else");
  },
);

/** Refuses as llama.cpp does. SmolLM2 takes a token for about 1.5 bytes of a log, where Belay estimates one for 3 or 4. */
const dense = (answer) => (request) => {
  const tokens = Math.ceil(request.messages.reduce((sum, { text }) => sum + text.length, 1500) / 1.5);
  const message = `request (${tokens} tokens) exceeds the available context size (4096 tokens), try increasing it`;
  return tokens > 4096 ? fail(400, { error: { message, n_ctx: 4096 } }) : answer;
};
const logOf = (lines) => "2026-01-06 10:00:00 INFO req-7000 GET /stock 200\n".repeat(lines);

test("results that take far more tokens than estimated are cut until the request fits", async () => {
  const names = ["a", "b", "c", "d", "e", "f"];
  await using app = await startApp({
    files: Object.fromEntries(names.map((name) => [name, logOf(900)])),
    side: dense(say("Six logs were read.")),
    script: (request) =>
      app.model.requests.length === 1 ? reply(...names.map((name) => read(name))) : dense(say("Fine"))(request),
  });

  expect(await app.run(["--mode", "auto_edit", "Read the logs"])).toMatchObject({ code: 0, stdout: "Fine\n" });
  expect(app.model.requests.at(-1).toolResults).toEqual(names.map(() => expect.stringContaining("req-7000")));
});

test("a request for a summary that overflows is made again in smaller pieces", async () => {
  await using app = await startApp({
    config: withModel("openai-completions", { contextWindow: 4096 }),
    side: dense(say("The person sent logs.")),
    script: () => say("Noted"),
  });
  const conversationId = await app.start(logOf(140));
  await app.waitForEnd(conversationId);
  await turn(app, conversationId, logOf(100));
  await turn(app, conversationId, "Go on");

  expect(JSON.stringify(app.model.requests.at(-1).messages)).toContain("The person sent logs.");
});
