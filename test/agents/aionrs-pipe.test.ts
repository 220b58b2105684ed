import { once } from "node:events";
import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, onTestFinished, test, vi } from "vitest";
import { Pipe } from "../../src/host/agents/aionrs/pipe.ts";

const line = (event: object) => `${JSON.stringify(event)}\n`;
const delta = (text: string) => line({ type: "text_delta", msg_id: "m", text });
const END = line({ type: "stream_end", msg_id: "m" });

function open(maxEventBytes?: number) {
  const input = new PassThrough();
  const output = new PassThrough();
  const problems: string[] = [];
  const ended = once(output, "end").then(() => 9);
  const agent = { input, output, ended, stderrTail: () => "out of memory\n", kill: () => void output.end() };
  const pipe = new Pipe(agent, { onBadRecord: (problem) => problems.push(problem), maxEventBytes });

  function texts(each = async () => {}) {
    const heard: string[] = [];
    return pipe.until(async (event) => {
      await each();
      if (event.type === "text_delta") heard.push(event.text);
      return event.type === "stream_end" ? heard : undefined;
    });
  }
  return { input, output, problems, pipe, texts };
}

test("events end at LF alone, however the bytes are cut", async () => {
  const piece = fc.string({ unit: fc.constantFrom("a", "\u2028", "\u2029", "\r", "\n", "é", "汉", "🧗") });
  const sizes = fc.array(fc.integer({ min: 1, max: 9 }), { minLength: 1 });
  const property = fc.asyncProperty(fc.array(piece), sizes, async (sent, sizes) => {
    const { output, problems, texts } = open();
    const heard = texts();
    const bytes = Buffer.from(sent.map(delta).join("") + END);
    for (let at = 0, index = 0; at < bytes.length; index++) {
      const size = sizes[index % sizes.length];
      output.write(bytes.subarray(at, at + size));
      at += size;
      await setImmediate();
    }
    expect([await heard, problems]).toEqual([sent, []]);
  });
  await fc.assert(property, { seed: 7, numRuns: 50 });
});

test("bad JSON, an unknown type, a wrong shape and an oversized line are reported without their content", async () => {
  const { output, problems, texts } = open(100);
  const heard = texts();
  const bad = ["{secret\n", line({ type: "secret" }), line({ type: "text_delta" }), delta("secret".repeat(30))];
  output.write(`${bad.join("")}\r\n${delta("kept").replace("\n", "\r\n")}${END}`);

  expect(await heard).toEqual(["kept"]);
  expect(problems).toHaveLength(4);
  expect(problems.join()).not.toContain("secret");
});

test("what arrives ahead of the awaited reply is passed over", async () => {
  const { output, pipe, texts } = open();
  const flushed = pipe.flush();
  output.write(delta("stale") + END + line({ type: "config_changed" }) + line({ type: "pong" }));
  await flushed;

  const heard = texts();
  output.write(line({ type: "pong" }) + delta("fresh") + END);
  expect(await heard).toEqual(["fresh"]);
});

test("a slow listener holds the agent back, and a slow agent gets every command whole and in order", async () => {
  const { input, output, pipe, texts } = open();
  const slow = Promise.withResolvers<void>();
  const heard = texts(() => slow.promise);
  const large = "x".repeat(100_000);
  for (let count = 0; count < 20; count++) output.write(delta(large));
  output.write(END);
  await setImmediate();
  expect(output.writableLength).toBeGreaterThan(10 * large.length);
  slow.resolve();
  expect(await heard).toHaveLength(20);

  const commands = ["1", "2", "3"].map((msg_id) => ({ type: "message", msg_id, content: large }) as const);
  for (const command of commands) pipe.send(command);
  expect(input.writableNeedDrain).toBe(true);
  const stopped = pipe.stop();
  expect(await text(input)).toBe([...commands, { type: "stop" }].map(line).join(""));
  await stopped;
});

test("an exit rejects what is pending and all that follows, with the end of stderr", async () => {
  const { output, pipe, texts } = open();
  const heard = texts();
  output.end('{"type":"text_');

  await expect(heard).rejects.toThrow("aionrs exited with code 9. Its last output: out of memory");
  await expect(pipe.flush()).rejects.toMatchObject({ failure: { layer: "bridge", code: "AGENT_EXITED" } });
  expect(pipe.open).toBe(false);
});

test("a process that is not ready in 30 seconds fails", async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const failed = vi.fn();
  open().pipe.ready().catch(failed);

  await vi.advanceTimersByTimeAsync(29_999);
  expect(failed).not.toHaveBeenCalled();
  await vi.advanceTimersByTimeAsync(1);
  expect(failed.mock.calls[0][0].failure).toEqual({
    layer: "bridge",
    code: "AGENT_TIMEOUT",
    message: "aionrs ready timeout (30s) Its last output: out of memory",
  });
});
