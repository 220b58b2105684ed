import { type Home, locateHome } from "../../host/base/home.ts";
import { findServer } from "../../host/server/claim.ts";
import type { Api } from "../../protocol/api.ts";
import type { Caller } from "../../protocol/caller.ts";
import type { Event, Live } from "../../protocol/events.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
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

export async function withClient<Result>(
  build: Build,
  { resident, needsServer, ...manner }: ClientOptions,
  work: (client: Client) => Promise<Result>,
): Promise<Result> {
  const home = locateHome(process.env);
  const record = findServer(home);

  if (record || needsServer) {
    const { connect, startInBackground } = await import("./server.ts");
    const caller = { ...manner, env: { ...process.env } };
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

      follow(id, afterSeq, { onEvent, onLive }) {
        let seq = afterSeq;
        function hear(event: Event): void {
          if (event.conversationId !== id || event.seq <= seq) return;
          seq = event.seq;
          onEvent(event);
        }

        for (
          let page = host.feed.eventsAfter(id, seq, PAGE);
          page.length > 0;
          page = host.feed.eventsAfter(id, seq, PAGE)
        ) {
          page.forEach(hear);
        }
        const stops = [host.feed.onEvent(hear), host.feed.onLive((live) => live.conversationId === id && onLive(live))];
        return () => {
          for (const stop of stops) stop();
        };
      },
    });
  });
}
