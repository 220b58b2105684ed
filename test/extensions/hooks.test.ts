import { afterAll, beforeAll, expect, test } from "vitest";
import type { ConversationId } from "../../src/protocol/ids.ts";
import { type App, startApp } from "../../src/testkit/app.ts";
import { call, read, say } from "../../src/testkit/model-server/script.ts";
import { calls, extension, install, notices, open, turn } from "./bench.ts";

const steps = [];
let app: App;
let id: ConversationId;

const lastRequest = () => app.model.requests.at(-1);
const heard = () => lastRequest().messages.map(({ text }) => text);
const told = async (text) => notices(await turn(app, id, text)).at(-1);

/** Switches on the hooks of that name for one turn. */
async function turnWith(name, ...answers) {
  await turn(app, id, `/use ${name}`);
  steps.push(...answers);
  return turn(app, id, `Try ${name}`);
}

beforeAll(async () => {
  app = await startApp({
    script: () => steps.shift() ?? say("Done."),
    side: say("The host's summary."),
    files: { "a.txt": "A" },
    config: ({ baseUrl }) => ({ routes: { local: { baseUrl, models: [{ id: "m1", contextWindow: 40_000 }] } } }),
  });
  install(app, {
    "hooks.ts": extension(`
      let using, seen = [];
      const on = (name, event, handler) => pi.on(event, (...args) => (using === name ? handler(...args) : undefined));
      command("use", (ctx, name) => ((using = name), (seen = [])));
      command("seen", () => seen.join(" "));

      for (const event of ["agent_start", "turn_start", "message_update", "message_end", "tool_execution_start",
        "tool_execution_update", "tool_execution_end", "turn_end", "agent_end", "agent_settled"]) {
        on("events", event, ({ message, toolResults, messages }) => void seen.push(
          event + (event === "message_end" ? ":" + message.role : "") + (toolResults ?? messages ?? { length: "" }).length));
      }
      pi.registerTool({
        name: "greet", description: "Greets",
        parameters: { type: "object", properties: { name: { type: "string" } }, required: ["name"] },
        prepareArguments: ({ who, name = who }) => ({ name }),
        async execute(_id, { name }, _signal, update) {
          update({ content: [] });
          if (using === "steer") pi.sendUserMessage("Steered", { deliverAs: "steer" });
          if (using === "steer") pi.sendUserMessage("Followed", { deliverAs: "followUp" });
          return { content: [{ type: "text", text: "Hello " + name }], details: { name } };
        },
      });
      command("details", (ctx) => JSON.stringify(ctx.sessionManager.getBranch().findLast((entry) => entry.message?.toolName === "greet").message.details));

      on("prompt", "before_agent_start", ({ systemPrompt }) => ({ systemPrompt: systemPrompt + " Speak as a pirate." }));
      on("context", "context", ({ messages }) => ({ messages: messages.slice(-1) }));
      on("replace", "message_end", ({ message }) => message.role === "assistant" && message.content[0].type === "toolCall"
        ? { message: { ...message, content: [{ ...message.content[0], arguments: { name: "replaced" } }] } } : undefined);
      on("again", "turn_end", () => ((using = undefined), {
        continue: true, entries: [{ type: "custom_message", customType: "nudge", content: "Once more", display: false }],
      }));
      command("only", (ctx, names) => pi.setActiveTools(names ? names.split(" ") : pi.getAllTools().map(({ name }) => name)));
      command("drive", async (ctx) => {
        pi.sendUserMessage("Driven");
        await new Promise((resolve) => pi.on("agent_settled", resolve));
        return ctx.sessionManager.getLeafEntry().message.content[0].text;
      });

      command("shrink", (ctx) => new Promise((onComplete, onError) => ctx.compact({ onComplete: ({ summary }) => onComplete(summary), onError })));
      on("summary", "session_before_compact", ({ preparation: { firstKeptEntryId, tokensBefore, fileOps } }) =>
        ({ compaction: { summary: "Own summary of " + [...fileOps.read], firstKeptEntryId, tokensBefore } }));
      on("summary", "session_compact", ({ fromExtension }, ctx) => void seen.push(fromExtension, ctx.sessionManager.getLeafEntry().type));`),
  });
  id = await open(app);
}, 120_000);
afterAll(() => app?.close());

test("the loop's events come in Pi's order", async () => {
  await turnWith("events", call("greet", { name: "Ada" }));

  expect((await told("/seen")).split(" ").slice(1)).toEqual([
    ...["agent_start", "turn_start", "message_end:system", "message_end:user", "message_end:assistant"],
    ...["tool_execution_start", "tool_execution_update", "tool_execution_end", "message_end:toolResult", "turn_end1"],
    ...["turn_start", "message_update", "message_end:assistant", "turn_end0", "agent_end5", "agent_settled"],
  ]);
});

test("a tool reshapes its arguments before they are checked, and keeps its details", async () => {
  await turnWith("nothing", call("greet", { who: "Grace" }));

  expect(lastRequest().toolResults.at(-1)).toBe("Hello Grace");
  expect(await told("/details")).toBe('hooks: {"name":"Grace"}');
});

test("hooks change the prompt and the context of a request, and not the history", async () => {
  await turnWith("prompt");
  expect(lastRequest().system).toMatch(/agent of Belay.*Speak as a pirate\.$/s);

  await turnWith("context");
  expect(heard()).toEqual(["Try context"]);

  await turnWith("nothing");
  expect(lastRequest().system).not.toContain("pirate");
  expect(heard()).toContain("Try prompt");
});

test("a reply that a hook replaces is the one that runs", async () => {
  const ended = await turnWith("replace", call("greet", { name: "original" }));

  expect(calls(ended).map(({ resultDisplay }) => resultDisplay)).toEqual(["Hello replaced"]);
});

test("an extension steers, follows up and asks for another step, all within the run", async () => {
  await turnWith("steer", call("greet", { name: "Ada" }), say("First"));
  expect(heard().slice(-4)).toEqual(["Hello Ada", "Steered", "First", "Followed"]);

  await turnWith("again", say("Too soon"));
  expect(heard().slice(-2)).toEqual(["Too soon", "Once more"]);

  steps.push(say("Answered"));
  expect(await told("/drive")).toBe("hooks: Answered");
});

test("a tool that an extension switches off is not offered, and does not run", async () => {
  await turn(app, id, "/only greet");
  const ended = await turnWith("nothing", read("a.txt"));
  expect(lastRequest().tools).toEqual(["greet"]);
  expect(calls(ended).map(({ state }) => state)).toEqual(["failed"]);

  await turn(app, id, "/only");
  await turnWith("nothing", read("a.txt"));
  expect(lastRequest().toolResults.at(-1)).toContain("A");
});

test("an extension asks for a compaction, or writes the summary itself", async () => {
  const filler = "filler ".repeat(6000);
  await turn(app, id, filler);
  expect(await told("/shrink")).toContain("The host's summary.");

  await turnWith("summary", read("a.txt"));
  await turn(app, id, filler);
  await app.api.compact({ params: { conversationId: id }, body: {} });
  await app.waitForEnd(id);

  expect(await told("/seen")).toBe("hooks: true compaction");
  await turnWith("nothing");
  expect(heard()[0]).toContain("Own summary of a.txt");
});
