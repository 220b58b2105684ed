import { type Home, locateHome } from "../../host/base/home.ts";
import type { Host } from "../../host/host.ts";
import { findServer } from "../../host/server/claim.ts";
import type { Api } from "../../protocol/api.ts";
import type { Caller } from "../../protocol/caller.ts";
import type { Event, Live } from "../../protocol/events.ts";
import { type Failure, toFailure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { isAtRest } from "../../protocol/reducer/conversation.ts";
import { type Build, withHost } from "../command.ts";

export interface Follower {
  onEvent(event: Event): void;
  onLive(live: Live): void;
  /** Nothing more will come. */
  onLost(failure: Failure): void;
}

/** What the terminal talks to: the home's server or, when none runs, a host in this process. */
export interface Client {
  home: Home;
  api: Api;
  isServer: boolean;
  /** Makes the conversation's next turn run with this terminal's variables and flags. Throws `BUSY` if it cannot. */
  take(id: ConversationId): Promise<void>;
  /** One conversation at a time. Returns the function that ends it. */
  follow(id: ConversationId, afterSeq: number, follower: Follower): () => void;
  /** Interrupts what runs in this process. What runs in the server goes on. */
  close(): Promise<void>;
}

export interface ClientOptions extends Omit<Caller, "env"> {
  /** Whether a host in this process stays up between turns. */
  resident?: boolean;
  /** Starts a server in the background if none runs. */
  needsServer?: boolean;
}

const PAGE = 500;
const OWNER_CHECK_MS = 1000;

export async function withClient<Result>(
  build: Build,
  { resident, needsServer, detached, ...manner }: ClientOptions,
  work: (client: Client) => Promise<Result>,
): Promise<Result> {
  const home = locateHome(process.env);
  const record = findServer(home);

  if (record || needsServer) {
    const { connect, startInBackground } = await import("./server.ts");
    const caller = { ...manner, detached, env: { ...process.env } };
    const client = await connect(home, record ?? (await startInBackground(build, home)), caller, needsServer);
    try {
      if (client) return await work(client);
    } finally {
      await client?.close();
    }
  }

  return withHost(build, { ...manner, resident }, async (host) => {
    const { createHandlers } = await import("../../host/server/handlers.ts");
    return work({
      home: host.home,
      api: createHandlers(host),
      isServer: false,
      take: async (id) => host.conversations.refuseIfElsewhere(id),
      close: () => host.close(),

      follow: (id, afterSeq, follower) => followInHost(host, id, afterSeq, follower),
    });
  });
}

function followInHost(host: Host, id: ConversationId, afterSeq: number, follower: Follower): () => void {
  const { feed, conversations } = host;
  let seq = afterSeq;

  function hear(event: Event): void {
    if (event.conversationId !== id || event.seq <= seq) return;
    seq = event.seq;
    follower.onEvent(event);
  }

  for (let page = feed.eventsAfter(id, seq, PAGE); page.length > 0; page = feed.eventsAfter(id, seq, PAGE)) {
    page.forEach(hear);
  }

  // With no server, nothing takes up the turn of another terminal that has died.
  function checkOwner(): void {
    if (conversations.hasOwner(id) || isAtRest(conversations.get(id))) return;

    const message = "The Belay process that ran this turn has ended.";
    follower.onLost({ layer: "host", code: "UNREACHABLE", message, hint: `To go on: belay attach ${id}` });
  }

  const stopEvents = feed.onEvent(hear);
  const stopLive = feed.onLive((live) => live.conversationId === id && follower.onLive(live));
  const timer = setInterval(() => {
    try {
      checkOwner();
    } catch (error) {
      follower.onLost(toFailure(error));
    }
  }, OWNER_CHECK_MS);

  return () => {
    stopEvents();
    stopLive();
    clearInterval(timer);
  };
}
