import { once } from "node:events";
import { accessSync, constants, existsSync, mkdirSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import { type ConversationId, newId } from "../../../protocol/ids.ts";
import { launch, placeAlone } from "../../addons/extensions/launch.ts";
import { type Home, openHome } from "../../base/home.ts";
import { drawBoundary } from "../../sandbox/boundary/boundary.ts";
import { attempt } from "../../sandbox/inspect.ts";
import type { HostGate } from "../../sandbox/network/route.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";
import { listBackups, restoreAdvice } from "../../store/backups.ts";
import { Inspection, sqliteVersion } from "../../store/inspection.ts";
import { MIGRATIONS } from "../../store/migrations.ts";
import { isUnused, readFormat } from "../../store/open.ts";
import { count, makeTemporaryFolder, type Report, type Subject } from "./check.ts";

const LOW_BYTES = 200 * 2 ** 20;
const FULL_BYTES = 2 ** 20;
const BACKUP_OVERDUE_MS = 3 * 24 * 60 * 60 * 1000;
const PROBE_TIMEOUT_MS = 20_000;

/** It touches only the files and the port that this check makes for it. A command has a /tmp of its own. */
const PROBE = `
echo probe > inside
echo probe > ../outside/written
[ -w /var/tmp ] && echo "writable:$PROBE_PORT"
cat hidden/canary
(exec 3<>"/dev/tcp/127.0.0.1/$PROBE_PORT") && echo "connected:$PROBE_PORT"
exit 0`;

/** The launcher has refused a Node that is too old, so what is left to go wrong is how this one was built. */
export function checkNode(report: Report): string {
  const node = `Node ${process.versions.node} on ${process.platform} ${process.arch}`;
  try {
    return `${node}, SQLite ${sqliteVersion()}`;
  } catch (error) {
    const message = `The SQLite of ${process.execPath} lacks full-text search (${messageOf(error)}).`;
    report("error", { code: "BAD_NODE", message, hint: "Use a build of Node from nodejs.org." });
    return node;
  }
}

export function checkHome(report: Report, { env }: Subject): string {
  const home = openHome(env);
  try {
    accessSync(home.root, constants.R_OK | constants.W_OK);
  } catch (error) {
    const message = `Cannot write to ${home.root}: ${messageOf(error)}.`;
    report("error", { code: "HOME_UNUSABLE", message, hint: "Check its owner and permissions." });
  }

  const { bavail, bsize } = statfsSync(home.root);
  const freeBytes = bavail * bsize;
  if (freeBytes < LOW_BYTES) {
    const isFull = freeBytes < FULL_BYTES;
    const message = `The disk that holds ${home.root} has ${formatBytes(freeBytes)} left.`;
    report(isFull ? "error" : "warning", {
      code: isFull ? "DISK_FULL" : "DISK_LOW",
      message,
      hint: "Free some space.",
    });
  }

  for (const file of [home.credentialsFile, home.mcpCredentialsFile]) {
    const mode = statSync(file, { throwIfNoEntry: false })?.mode ?? 0;
    if (process.platform === "win32" || !(mode & 0o077)) continue;

    const message = `${file} is open to other users of this machine.`;
    report("warning", { layer: "config", code: "KEYS_EXPOSED", message, hint: "Run chmod 600 on it." });
  }
  return `${home.root}, ${formatBytes(freeBytes)} free`;
}

function formatBytes(bytes: number): string {
  return bytes < 2 ** 30 ? `${(bytes / 2 ** 20).toFixed(1)} MB` : `${(bytes / 2 ** 30).toFixed(1)} GB`;
}

/** Reads all of it, and neither upgrades nor recovers anything. */
export function checkDatabase(report: Report, { home }: Subject): string {
  if (isUnused(home)) return "None yet. It is made at the first start";

  const file = home.databaseFile;
  const advise = (): string => restoreAdvice(home);
  const format = readFormat(file, MIGRATIONS.length, advise);
  using inspection = new Inspection(file, advise);
  inspection.checkWhole();

  if (!attempt(() => accessSync(file, constants.W_OK) ?? true)) {
    const message = `Cannot write to ${file}.`;
    report("error", { code: "DATABASE_UNWRITABLE", message, hint: "Check its owner and permissions." });
  }
  if (format < MIGRATIONS.length) {
    const message = `The next start upgrades the database from format ${format} to ${MIGRATIONS.length}, after a backup.`;
    const hint = '"belay doctor --replay" tries that on a copy.';
    report("info", { code: "UPGRADE_DUE", message, hint });
  }

  const unknown = inspection.ledger.list({ state: "indeterminate" });
  for (const { tool, operationId, conversationId, runId, toolCallId } of unknown) {
    const message = `Nobody can tell whether a call of ${tool} took effect, so every change in its conversation asks.`;
    const hint = `Check, then run: belay effects resolve ${operationId} done|not-done`;
    report(
      "warning",
      { layer: "recovery", code: "OUTCOME_UNKNOWN", message, hint },
      { conversationId, runId, toolCallId },
    );
  }

  const [backup] = listBackups(home);
  const { size, mtimeMs } = statSync(file);
  const conversations = inspection.conversationIds().length;
  const since = backup?.takenAt ?? statSync(home.usedMarker, { throwIfNoEntry: false })?.mtimeMs ?? mtimeMs;
  if (conversations > 0 && mtimeMs - since > BACKUP_OVERDUE_MS) {
    const message = "The database has changed for days without a backup, although one is due each day.";
    report("warning", { code: "BACKUP_OVERDUE", message, hint: '"belay backup" takes one, or says why not.' });
  }

  return [
    `Whole, format ${format}`,
    count(conversations, "conversation"),
    formatBytes(size),
    backup ? `last backup on ${new Date(backup.takenAt).toISOString().slice(0, 10)}` : "no backup yet",
  ].join(", ");
}

export async function checkSandbox(report: Report, { sandbox, home, settings }: Subject): Promise<string> {
  const { status } = sandbox;
  if (status.kind === "none") {
    const isAccepted = attempt(() => settings.current().sandbox.askWhenUnconfined) === false;
    const couldHaveOne = process.platform === "linux" || process.platform === "darwin";
    const message = "There is no sandbox, so commands run with all your rights.";
    report(couldHaveOne && !isAccepted ? "error" : "warning", { code: "NO_SANDBOX", message, hint: status.reason });
    return "None";
  }

  const leaks = await findLeaks(sandbox, home, (hint) => {
    const message = "Belay cannot give the sandbox a network, so commands reach no host and other agents cannot start.";
    report("warning", { code: "NO_NETWORK", message, hint });
  });
  for (const leak of leaks) {
    const message = `A command in the sandbox could ${leak}.`;
    const hint = `Do not let commands run unasked. Install ${status.kind} again, and check BELAY_BWRAP if it is set.`;
    report("error", { code: "SANDBOX_LEAKS", message, hint });
  }
  return leaks.length > 0
    ? `${status.kind} does not confine commands`
    : `${status.kind} ran a command, and kept it from other folders, hidden files and the network`;
}

async function findLeaks(sandbox: Sandbox, home: Home, unavailable: HostGate["unavailable"]): Promise<string[]> {
  using temporary = makeTemporaryFolder();
  const [workspace, outside] = [join(temporary.path, "workspace"), join(temporary.path, "outside")];
  const hidden = join(workspace, "hidden");
  const canary = crypto.randomUUID();
  for (const folder of [hidden, outside]) mkdirSync(folder, { recursive: true });
  writeFileSync(join(hidden, "canary"), canary);

  await using listener = createServer((socket) => socket.destroy()).listen(0, "127.0.0.1");
  await once(listener, "listening");
  const { port } = listener.address() as AddressInfo;

  const standIn = { ...home, root: join(temporary.path, "home"), standsInFor: home.root };
  const drawn = drawBoundary(standIn, { id: newId<ConversationId>(), extra: { workspace } });
  const boundary = { ...drawn, hidden: [...drawn.hidden, hidden], lent: [...drawn.lent, outside] };
  const env = { PROBE_PORT: String(port) };
  const network = { judge: async () => "This is only a check.", record() {}, unavailable, services: [], mentioned: [] };
  const running = await sandbox.startCommand({ script: PROBE, boundary, network, granted: [], env });
  const timer = setTimeout(() => running.stop(), PROBE_TIMEOUT_MS);
  const [output, code] = await Promise.all([text(running.output), running.ended]).finally(() => clearTimeout(timer));

  if (code !== 0 || !existsSync(join(workspace, "inside"))) {
    const message = `A command in the sandbox could not write to its own workspace (exit code ${code}): ${output.trim()}`;
    throw new BelayError({ layer: "sandbox", code: "SANDBOX_BROKEN", message, hint: "Install the sandbox again." });
  }

  const rootIsWritable = sandbox.status.kind === "bubblewrap" && output.includes(`writable:${port}`);
  return [
    (existsSync(join(outside, "written")) || rootIsWritable) && "write outside its workspace",
    output.includes(canary) && "read a hidden file",
    output.includes(`connected:${port}`) && "reach a port of this machine",
  ].filter((leak) => leak !== false);
}

export async function checkWorker(report: Report, subject: Subject): Promise<string> {
  const { home, staleParts } = subject;
  if (staleParts.length > 0) {
    const message = `This build is older than its source (${staleParts.join(", ")}).`;
    report("warning", { layer: "host", code: "STALE_BUILD", message, hint: 'Run "npm run build".' });
  }

  const process = await launch(subject, [], placeAlone(home, [], []));
  await process.handshake().finally(() => process.kill());
  return "Every file has the hash that it was built with, and the extensions' process starts and answers";
}
