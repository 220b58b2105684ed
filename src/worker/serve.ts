import type { Readable, Writable } from "node:stream";
import { Peer } from "../protocol/pipe/peer.ts";
import { WORKER_PROTOCOL } from "../protocol/pipe/version.ts";
import type { Entry, HostMethods, WorkerMethods } from "../protocol/pipe/worker.ts";
import { openSession, type Session } from "./session.ts";

/** Runs Pi's loop for the host, until the host closes the pipe. */
export function serveHost(input: Readable, output: Writable): Promise<void> {
  const histories = new Map<string, Entry[]>();
  const sessions = new Map<string, Promise<Session>>();

  const host: Peer<WorkerMethods, HostMethods> = new Peer<WorkerMethods, HostMethods>({
    input,
    output,
    onBadRecord: (problem) => console.error(`Skipped from the host: ${problem}`),
    handlers: {
      hello: () => ({ protocol: WORKER_PROTOCOL }),

      load({ session, entries }) {
        histories.set(session, (histories.get(session) ?? []).concat(entries));
        return null;
      },

      async open({ session, setup, leafId }) {
        const entries = histories.get(session) ?? [];
        histories.delete(session);
        const opening = openSession({ host, key: session, setup, entries, leafId });
        sessions.set(session, opening);
        await opening;
        return null;
      },

      async run({ session, input }) {
        const open = await sessions.get(session);
        if (!open) throw new Error("The session is not open.");
        return open.run(input);
      },

      async close({ session }) {
        const opening = sessions.get(session);
        sessions.delete(session);
        (await opening)?.close();
        return null;
      },
    },
  });

  return host.ended;
}
