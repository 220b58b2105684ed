import { join } from "node:path";
import { BelayError } from "../../protocol/failure.ts";
import type { Home } from "./home.ts";
import { type Lock, tryLock } from "./locks.ts";

const SOLE_USE_WAIT_MS = 10_000;
const TURN_WAIT_MS = 60_000;

/** One process at a time creates, opens, upgrades or restores the database. The locks below are taken in a turn. */
export function takeTurn(home: Home): Lock {
  return tryLock(join(home.locks, "opening.lock"), "exclusive", TURN_WAIT_MS) ?? refuseForNow(home);
}

export function shareHome(home: Home): Lock {
  return tryLock(join(home.locks, "home.lock"), "shared", TURN_WAIT_MS) ?? refuseForNow(home);
}

export function takeSoleUse(home: Home, purpose: "upgraded" | "restored", onWait?: () => void): Lock {
  const file = join(home.locks, "home.lock");
  const atOnce = tryLock(file, "exclusive");
  if (atOnce) return atOnce;

  onWait?.();
  const lock = tryLock(file, "exclusive", SOLE_USE_WAIT_MS);
  if (lock) return lock;

  const message = `The database in ${home.root} cannot be ${purpose} while another Belay process is using it.`;
  throw new BelayError({ layer: "store", code: "BUSY", message, hint: "Stop the others, then try again." });
}

function refuseForNow(home: Home): never {
  const message = `Another Belay process is still upgrading or restoring the database in ${home.root}.`;
  throw new BelayError({ layer: "store", code: "BUSY", message, hint: "Try again when it has finished." });
}
