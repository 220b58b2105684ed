import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { BelayError } from "../../protocol/failure.ts";
import type { Home } from "../base/home.ts";
import { tryLock } from "../base/locks.ts";

const START_WAIT_MS = 30_000;

/** `server.json`: what a restart keeps, and where a second `belay` finds the first. */
const ServerRecord = z.object({
  port: z.int().min(1).max(65535),
  token: z.string().min(32),
  url: z.url(),
  /** The way round the proxy, where `url` leads through one. */
  directUrl: z.url().optional(),
  pid: z.int().optional(),
});
export type ServerRecord = z.infer<typeof ServerRecord>;

/** The right to be a home's one server. */
export interface Claim {
  kind: "claimed";
  remembered: ServerRecord | undefined;
  /** Records the address, and lets waiting starters read it. */
  publish(record: ServerRecord): void;
  release(): void;
}

/** Starters pass one at a time, so whoever finds the server's lock taken also finds its present address on disk. */
export function claimServer(home: Home): Claim | ({ kind: "running" } & ServerRecord) {
  const starting = tryLock(join(home.locks, "server-start.lock"), "exclusive", START_WAIT_MS);
  if (!starting) throw busy("Another Belay server is still starting in this home.");

  const serving = tryLock(join(home.locks, "server.lock"), "exclusive");
  const remembered = readRecord(home);
  if (!serving) {
    starting.release();
    if (!remembered) throw busy(`A Belay server is running, but its address is missing from ${home.serverFile}.`);
    return { kind: "running", ...remembered };
  }

  return {
    kind: "claimed",
    remembered,
    publish(record) {
      writeFileAtomic.sync(home.serverFile, `${JSON.stringify({ ...record, pid: process.pid }, null, 2)}\n`, {
        mode: 0o600,
      });
      starting.release();
    },
    release() {
      serving.release();
      starting.release();
    },
  };
}

/** The server that is running, if one is. It waits for one that is starting. */
export function findServer(home: Home): ServerRecord | undefined {
  if (!existsSync(join(home.locks, "server.lock"))) return undefined;

  const claim = claimServer(home);
  if (claim.kind === "running") return claim;
  claim.release();
  return undefined;
}

/** A missing or damaged record costs only a new port and token. */
function readRecord(home: Home): ServerRecord | undefined {
  try {
    return ServerRecord.parse(JSON.parse(readFileSync(home.serverFile, "utf8")));
  } catch {
    return undefined;
  }
}

function busy(message: string): BelayError {
  return new BelayError({ layer: "host", code: "BUSY", message, hint: "Stop it, then try again." });
}
