import { PassThrough, Readable, Writable } from "node:stream";
import { setImmediate as tick } from "node:timers/promises";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { Peer } from "../../src/protocol/pipe/peer.ts";
import { readRecords } from "../../src/protocol/pipe/records.ts";

const recordsOf = (chunks, maxBytes = 1e6) => Array.fromAsync(readRecords(Readable.from(chunks), maxBytes));

function connect(handlers = {}, options = {}) {
  const [toServer, toClient] = [new PassThrough(), new PassThrough()];
  const problems = [];
  const onBadRecord = (problem) => problems.push(problem);
  const client = new Peer({ input: toClient, output: toServer, handlers: {}, onBadRecord, ...options });
  new Peer({ input: toServer, output: toClient, handlers, onBadRecord, ...options });
  return { client, toClient, problems };
}

test("records split on LF only, wherever the chunks are cut", async () => {
  const awkward = fc.constantFrom("\u2028", "\u2029", "\n", "\r", "\u0085", "中", "😀", "é", "a", '"');
  const values = fc.array(fc.string({ unit: awkward }), { minLength: 1 });
  const sizes = fc.array(fc.integer({ min: 1, max: 7 }), { minLength: 1 });

  await fc.assert(
    fc.asyncProperty(values, sizes, async (texts, cuts) => {
      const bytes = Buffer.from(texts.map((text) => `${JSON.stringify({ text })}\n`).join(""));
      const chunks = [];
      for (let at = 0; at < bytes.length; at += chunks.at(-1).length) {
        chunks.push(bytes.subarray(at, at + cuts[chunks.length % cuts.length]));
      }
      expect(await recordsOf(chunks)).toEqual(texts.map((text) => ({ kind: "record", value: { text } })));
    }),
    { seed: 1, numRuns: 200 },
  );
});

test("bad JSON, an oversized line and a torn tail are reported, and the records around them arrive", async () => {
  const chunks = ["1\r\n\n{oops\n", "x".repeat(15), "x".repeat(15), "\n2\n", '{"torn'].map((text) => Buffer.from(text));

  expect(await recordsOf(chunks, 20)).toEqual([
    { kind: "record", value: 1 },
    { kind: "bad", problem: expect.stringContaining("not JSON") },
    { kind: "bad", problem: expect.stringContaining("30 bytes is over the limit") },
    { kind: "record", value: 2 },
    { kind: "bad", problem: expect.stringContaining("ended inside a line") },
  ]);
});

test("a slow reader holds back the source", async () => {
  let produced = 0;
  const source = new Readable({ highWaterMark: 64, read: () => source.push(`${++produced}\n`) });
  const records = readRecords(source, 100);

  await records.next();
  for (let turn = 0; turn < 50; turn++) await tick();

  expect(produced).toBeLessThan(100);
  await records.return(undefined);
});

test("a full pipe is handed one record at a time, and replies are still read meanwhile", async () => {
  const unfinished = [];
  const output = new Writable({ highWaterMark: 1, write: (chunk, _, done) => unfinished.push({ chunk, done }) });
  const input = new PassThrough();
  const peer = new Peer({ input, output, handlers: {}, onBadRecord() {} });

  const first = peer.request("echo", 1);
  for (let more = 0; more < 100; more++) void peer.request("echo", "x".repeat(1000));
  input.write('{"type":"reply","id":1,"result":"read"}\n');

  expect(await first).toBe("read");
  expect(output.writableLength).toBe(unfinished[0].chunk.length);
  unfinished[0].done();
  await expect.poll(() => unfinished.length).toBe(2);
});

test("large requests in both directions at once do not deadlock", async () => {
  const [there, back] = [new PassThrough({ highWaterMark: 16 }), new PassThrough({ highWaterMark: 16 })];
  const shared = { handlers: { echo: (text) => text }, onBadRecord() {} };
  const peers = [
    new Peer({ input: back, output: there, ...shared }),
    new Peer({ input: there, output: back, ...shared }),
  ];
  const texts = Array.from({ length: 20 }, (_, index) => String(index).repeat(100_000));

  const replies = await Promise.all(texts.map((text, index) => peers[index % 2].request("echo", text)));

  expect(replies).toEqual(texts);
});

test("replies that come out of order reach their own callers", async () => {
  const slow = Promise.withResolvers();
  const { client } = connect({ slow: () => slow.promise, quick: () => "quick" });

  const waiting = client.request("slow", null);
  expect(await client.request("quick", null)).toBe("quick");
  slow.resolve("slow");
  expect(await waiting).toBe("slow");
});

test("stray records are reported without their content, and the pipe goes on", async () => {
  const { client, toClient, problems } = connect({ echo: (value) => value });
  toClient.write('secret\nnull\n{"type":"secret"}\n{"type":"reply","id":99}\n');

  expect(await client.request("echo", 7)).toBe(7);
  expect(problems).toHaveLength(4);
  expect(problems.join()).not.toContain("secret");
  await expect(client.request("constructor", null)).rejects.toThrow("no such method");
});

test("a request or a reply over the limit fails its caller rather than leaving it waiting", async () => {
  const { client } = connect({ grow: (count) => "x".repeat(count) }, { maxRecordBytes: 200 });

  await expect(client.request("grow", "x".repeat(300))).rejects.toThrow("over the pipe's limit");
  await expect(client.request("grow", 300)).rejects.toThrow("over the pipe's limit");
  expect(await client.request("grow", 2)).toBe("xx");
});

test("an exit rejects all that is pending, and all that comes later", async () => {
  const { client } = connect({ never: () => new Promise(() => {}) });
  const pending = Promise.allSettled([client.request("never", 1), client.request("never", 2)]);

  client.close(new Error("exited"));

  expect((await pending).map(({ reason }) => reason.message)).toEqual(["exited", "exited"]);
  await expect(client.request("never", 3)).rejects.toThrow("exited");
});
