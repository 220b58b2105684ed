import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { expect, test } from "vitest";
import { acceptSockets } from "../../src/host/server/sockets.ts";
import { SocketClient } from "../../src/testkit/socket-client.ts";
import { waitFor } from "../../src/testkit/wait.ts";

const conversationId = randomUUID();
const MEGABYTE = "x".repeat(2 ** 20);

/** Real sockets over a feed that the test fills, which reaches tens of megabytes sooner than a model could. */
async function serveFeed() {
  const events = [];
  const listeners = new Set();
  const leaves = [];
  const host = {
    log: { warn() {} },
    openWindow: () => ({ show() {}, leave: (how) => leaves.push(how) }),
    feed: {
      onEvent: (listener) => listeners.add(listener) && (() => listeners.delete(listener)),
      onLive: () => () => {},
      onAnnounce: () => () => {},
      outputsOf: () => [],
      eventsAfter: (_id, seq, limit) => events.slice(seq, seq + limit),
    },
  };

  const server = createServer();
  const closeSockets = acceptSockets(server, host, { token: "t", address: "127.0.0.1" });
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    leaves,
    client: await SocketClient.connect({ origin: `http://127.0.0.1:${server.address().port}`, token: "t" }),
    append(count, text) {
      for (let added = 0; added < count; added++) {
        events.push({ type: "message.delta", conversationId, seq: events.length + 1, text });
        for (const listener of listeners) listener(events.at(-1));
      }
    },
    async [Symbol.asyncDispose]() {
      await closeSockets();
      server.close();
    },
  };
}

test("a client that stops reading is dropped", async () => {
  await using feed = await serveFeed();
  await feed.client.follow(conversationId);
  feed.client.socket.pause();

  feed.append(48, MEGABYTE);

  expect(await waitFor("the drop", () => feed.leaves[0], 5000)).toBe("dropped");
  feed.client.socket.terminate();
});

test("a catch-up larger than the buffer arrives whole and in order while new events come", async () => {
  await using feed = await serveFeed();
  feed.append(40, MEGABYTE);
  feed.append(400, "small");
  feed.client.socket.on("message", () => feed.client.events.length <= 60 && feed.append(1, "new"));

  await feed.client.follow(conversationId);
  await feed.client.waitForEvent("message.delta", ({ seq }) => seq === 500);

  expect(feed.client.events.map(({ seq }) => seq)).toEqual(Array.from({ length: 500 }, (_, index) => index + 1));
  expect(feed.leaves).toEqual([]);
});
