import { mkdtempSync, readdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PassThrough } from "node:stream";
import { fauxAssistantMessage, fauxProvider, fauxToolCall, normalizeContext } from "@earendil-works/pi-ai";
import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { Peer } from "../../src/protocol/pipe/peer.ts";
import { serveHost } from "../../src/worker/serve.ts";

const home = mkdtempSync(join(tmpdir(), "belay-worker-"));
vi.stubEnv("HOME", home).stubEnv("PI_OFFLINE", "1");
afterAll(() => rmSync(home, { recursive: true }));

const parameters = { type: "object", properties: { n: { type: "number" } }, required: ["n"] };
const tools = [
  { name: "look", description: "Looks", parameters, sequential: false },
  { name: "change", description: "Changes", parameters, sequential: true },
];
const calls = (...names) =>
  fauxAssistantMessage(
    names.map((name, n) => fauxToolCall(name, { n }, { id: `c${n}` })),
    { stopReason: "toolUse" },
  );
const kindOf = (entry) => entry.message?.role ?? entry.type;
const textOf = ({ content }) => content.map(({ text }) => text).join("");

/** The worker's loop in this process, with Pi's faux provider in the place of the host's models. */
async function openWorker(responses, { runTool = async () => {}, history = [] } = {}) {
  const faux = fauxProvider();
  faux.setResponses(responses);
  const [toWorker, toHost] = [new PassThrough(), new PassThrough()];
  const served = serveHost(toWorker, toHost);
  onTestFinished(() => toWorker.end() && served);

  const seen = { steps: [], entries: [], contexts: [], sent: [] };
  const record = (progress, step) => {
    seen.entries.push(...progress.entries);
    seen.steps.push(...progress.entries.map(kindOf), step);
  };
  const handlers = {
    model(call) {
      record(call, "→ model");
      const messages = (seen.contexts.at(-1) ?? []).slice(0, call.keep).concat(call.messages);
      seen.contexts.push(messages);
      seen.sent.push(call.messages.map(({ role }) => role));
      return faux.provider.streamSimple(faux.getModel(), normalizeContext({ messages })).result();
    },
    async tool(submission) {
      record(submission, `→ tool ${submission.index}`);
      expect(seen.entries.findLast((entry) => kindOf(entry) === "assistant").id).toBe(submission.entryId);
      await runTool(submission.index);
      seen.steps.push(`← tool ${submission.index}`);
      return { content: [{ type: "text", text: `result ${submission.args.n}` }], isError: false };
    },
  };

  const pipe = new Peer({ input: toHost, output: toWorker, handlers, onBadRecord: expect.unreachable });
  const instructions = [{ path: "/w/AGENTS.md", content: "Use tabs." }];
  const setup = { sessionId: "s1", cwd: "/w", model: faux.getModel(), systemPrompt: "Be brief.", instructions, tools };
  await pipe.request("load", { session: "k", entries: history });
  await pipe.request("open", { session: "k", setup, leafId: history.at(-1)?.id ?? null });

  const run = async (text) =>
    record(await pipe.request("run", { session: "k", input: { kind: "message", text } }), "settled");
  const results = () => seen.contexts.at(-1).filter(({ role }) => role === "toolResult");
  return { ...seen, run, results, pipe, faux };
}

test("each entry reaches the host once, in a chain, and before the call that follows from it", async () => {
  const worker = await openWorker([calls("change"), fauxAssistantMessage("Done")]);
  await worker.run("Go");

  expect(worker.steps).toEqual([
    ...["model_change", "thinking_level_change", "system", "user", "→ model"],
    ...["assistant", "→ tool 0", "← tool 0", "toolResult", "→ model", "assistant", "settled"],
  ]);
  expect(worker.entries.map(({ parentId }) => parentId)).toEqual([
    null,
    ...worker.entries.slice(0, -1).map(({ id }) => id),
  ]);
  expect(worker.faux.state.callCount).toBe(2);
  expect(worker.results().map(textOf)).toEqual(["result 0"]);
  expect(readdirSync(home)).toEqual([]);
});

test("a model call carries only the context that is new", async () => {
  const worker = await openWorker([calls("look"), calls("look"), fauxAssistantMessage("Done")]);
  await worker.run("Go");

  expect(worker.sent).toEqual([
    ["system", "user"],
    ["assistant", "toolResult"],
    ["assistant", "toolResult"],
  ]);
  expect(JSON.stringify(worker.contexts[2][0])).toMatch(/Be brief.*Use tabs/);
});

test("reads run side by side, and their results reach the model in call order", async () => {
  const lastHasRun = Promise.withResolvers();
  const runTool = (index) =>
    index === 2 ? lastHasRun.resolve() : lastHasRun.promise.then(() => new Promise(setImmediate));
  const worker = await openWorker([calls("look", "look", "look"), fauxAssistantMessage("Done")], { runTool });
  await worker.run("Go");

  expect(worker.steps.filter((step) => step.startsWith("←"))).toEqual(["← tool 2", "← tool 0", "← tool 1"]);
  expect(worker.results().map(textOf)).toEqual(["result 0", "result 1", "result 2"]);
});

test("one sequential tool makes its whole batch sequential", async () => {
  const runTool = () => new Promise(setImmediate);
  const worker = await openWorker([calls("look", "look", "change"), fauxAssistantMessage("Done")], { runTool });
  await worker.run("Go");

  expect(worker.steps.filter((step) => step.includes(" tool ")).join()).toBe(
    "→ tool 0,← tool 0,→ tool 1,← tool 1,→ tool 2,← tool 2",
  );
});

test("bad arguments, an unknown tool and a reply cut at the limit run nothing, and the model is told", async () => {
  const bad = fauxAssistantMessage([fauxToolCall("look", { n: "many" }), fauxToolCall("bash", {})], {
    stopReason: "toolUse",
  });
  const worker = await openWorker([bad, { ...calls("change"), stopReason: "length" }, fauxAssistantMessage("Done")]);
  await worker.run("Go");

  expect(worker.steps.filter((step) => step.startsWith("→ tool"))).toEqual([]);
  expect(worker.results().map(({ isError }) => isError)).toEqual([true, true, true]);
});

test("once a session is closed, its next call does not start", async () => {
  const runTool = () => worker.pipe.request("close", { session: "k" });
  const worker = await openWorker([calls("change", "change"), fauxAssistantMessage("Never")], { runTool });
  await worker.run("Go");

  expect(worker.steps).toContain("→ tool 0");
  expect(worker.steps).not.toContain("→ tool 1");
});

test("a new worker picks up from the stored entries, and runs none of their calls", async () => {
  const first = await openWorker([calls("change"), fauxAssistantMessage("Done")]);
  await first.run("One");

  const second = await openWorker([fauxAssistantMessage("Again")], { history: first.entries });
  await second.run("Two");

  expect(second.steps).toEqual(["user", "→ model", "assistant", "settled"]);
  expect(second.contexts[0].map(({ role }) => role)).toEqual([
    "system",
    "user",
    "assistant",
    "toolResult",
    "assistant",
    "user",
  ]);
});
