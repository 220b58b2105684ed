import { accessSync, constants, statfsSync, statSync } from "node:fs";
import { messageOf } from "../../../../protocol/failure.ts";
import type { Home } from "../../../base/home.ts";
import { sqliteVersion } from "../../../store/inspection.ts";
import type { Findings } from "../check.ts";

const LOW_BYTES = 200 * 2 ** 20;
const FULL_BYTES = 2 ** 20;

/** The launcher has refused a Node that is too old, so what is left to go wrong is how this one was built. */
export function checkNode(findings: Findings): string {
  const node = `Node ${process.versions.node} on ${process.platform} ${process.arch}`;
  try {
    return `${node}, SQLite ${sqliteVersion()}`;
  } catch (error) {
    const message = `The SQLite of ${process.execPath} lacks full-text search (${messageOf(error)}).`;
    findings.add("error", { layer: "host", code: "BAD_NODE", message, hint: "Use a build of Node from nodejs.org." });
    return node;
  }
}

export function checkHome(findings: Findings, home: Home): string {
  try {
    accessSync(home.root, constants.R_OK | constants.W_OK);
  } catch (error) {
    const message = `Cannot write to ${home.root}: ${messageOf(error)}.`;
    findings.add("error", { layer: "store", code: "HOME_UNUSABLE", message, hint: "Check its owner and permissions." });
  }

  const { bavail, bsize } = statfsSync(home.root);
  const freeBytes = bavail * bsize;
  if (freeBytes < LOW_BYTES) {
    const [severity, code] =
      freeBytes < FULL_BYTES ? (["error", "DISK_FULL"] as const) : (["warning", "DISK_LOW"] as const);
    const message = `The disk that holds ${home.root} has ${formatBytes(freeBytes)} left.`;
    findings.add(severity, { layer: "store", code, message, hint: "Free some space." });
  }

  for (const file of [home.credentialsFile, home.mcpCredentialsFile]) {
    const mode = statSync(file, { throwIfNoEntry: false })?.mode ?? 0;
    if (process.platform === "win32" || !(mode & 0o077)) continue;

    const message = `${file} is open to other users of this machine.`;
    findings.add("warning", { layer: "config", code: "KEYS_EXPOSED", message, hint: "Run chmod 600 on it." });
  }
  return `${home.root}, ${formatBytes(freeBytes)} free`;
}

export function formatBytes(bytes: number): string {
  return bytes < 2 ** 30 ? `${(bytes / 2 ** 20).toFixed(1)} MB` : `${(bytes / 2 ** 30).toFixed(1)} GB`;
}
