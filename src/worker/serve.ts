import type { Readable, Writable } from "node:stream";
import { VERSION as PI_VERSION } from "@earendil-works/pi-coding-agent";
import type { ExtendedHostMethods, ExtendedWorkerMethods } from "../protocol/pipe/extensions.ts";
import { type Handlers, Peer } from "../protocol/pipe/peer.ts";
import { MATRIX } from "../protocol/pipe/version.ts";
import type { Entry, HostMethods, WorkerMethods } from "../protocol/pipe/worker.ts";
import type { HostPipe } from "./relay.ts";
import { type Extender, openSession, type Session } from "./session.ts";

/** What only the full bundle has. */
export type Extend = (host: () => HostPipe) => Extender & { handlers: Handlers<ExtendedWorkerMethods> };

function cannotExtend(): never {
  throw new Error("This worker cannot load extensions.");
}

/** Runs Pi's loop for the host, until the host closes the pipe. */
export function serveHost(input: Readable, output: Writable, extend?: Extend): Promise<void> {
  const histories = new Map<string, Entry[]>();
  const sessions = new Map<string, Promise<Session>>();

  const extender = extend?.(() => host);

  const host: HostPipe = new Peer<WorkerMethods & ExtendedWorkerMethods, HostMethods & ExtendedHostMethods>({
    input,
    output,
    onBadRecord: (problem) => console.error(`Skipped from the host: ${problem}`),
    handlers: {
      ...(extender?.handlers ?? { extend: cannotExtend, execute: cannotExtend }),

      hello: () => ({ ...MATRIX, pi: PI_VERSION, node: process.versions.node }),

      load({ session, entries }) {
        histories.set(session, (histories.get(session) ?? []).concat(entries));
        return null;
      },

      async open({ session, setup, leafId }) {
        const entries = histories.get(session) ?? [];
        histories.delete(session);
        const opening = openSession({ host, key: session, setup, entries, leafId, extender });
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
        await (await opening)?.close();
        return null;
      },
    },
  });

  return host.ended;
}
