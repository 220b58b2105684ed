import { once } from "node:events";
import { accessSync, constants, existsSync, mkdirSync, statfsSync, statSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { BelayError, causeOf } from "../../../protocol/failure.ts";
import { type ConversationId, newId } from "../../../protocol/ids.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say, textIn } from "../../../protocol/phrases/say.ts";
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
import { makeTemporaryFolder, type Report, type Subject } from "./check.ts";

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
export function checkNode(report: Report): Text {
  const node = say("diagnostics.node", { node: process.versions.node, platform: process.platform, arch: process.arch });
  try {
    return say("diagnostics.withSqlite", { node, version: sqliteVersion() });
  } catch (error) {
    const message = say("diagnostics.noFullText", { path: process.execPath, cause: causeOf(error) });
    report("error", { code: "BAD_NODE", message, hint: say("diagnostics.useOfficialNode") });
    return node;
  }
}

export function checkHome(report: Report, { env }: Subject): Text {
  const home = openHome(env);
  try {
    accessSync(home.root, constants.R_OK | constants.W_OK);
  } catch (error) {
    const message = say("diagnostics.homeUnwritable", { root: home.root, cause: causeOf(error) });
    report("error", { code: "HOME_UNUSABLE", message, hint: say("diagnostics.checkOwner") });
  }

  const { bavail, bsize } = statfsSync(home.root);
  const freeBytes = bavail * bsize;
  if (freeBytes < LOW_BYTES) {
    const isFull = freeBytes < FULL_BYTES;
    const message = say("diagnostics.diskLow", { root: home.root, free: formatBytes(freeBytes) });
    report(isFull ? "error" : "warning", {
      code: isFull ? "DISK_FULL" : "DISK_LOW",
      message,
      hint: say("diagnostics.freeSpace"),
    });
  }

  for (const file of [home.credentialsFile, home.mcpCredentialsFile]) {
    const mode = statSync(file, { throwIfNoEntry: false })?.mode ?? 0;
    if (process.platform === "win32" || !(mode & 0o077)) continue;

    const message = say("diagnostics.keysExposed", { file });
    report("warning", { layer: "config", code: "KEYS_EXPOSED", message, hint: say("diagnostics.chmod") });
  }
  return say("diagnostics.home", { root: home.root, free: formatBytes(freeBytes) });
}

function formatBytes(bytes: number): string {
  return bytes < 2 ** 30 ? `${(bytes / 2 ** 20).toFixed(1)} MB` : `${(bytes / 2 ** 30).toFixed(1)} GB`;
}

/** Reads all of it, and neither upgrades nor recovers anything. */
export function checkDatabase(report: Report, { home }: Subject): Text {
  if (isUnused(home)) return say("diagnostics.noDatabaseYet");

  const file = home.databaseFile;
  const advise = (): Text => restoreAdvice(home);
  const format = readFormat(file, MIGRATIONS.length, advise);
  using inspection = new Inspection(file, advise);
  inspection.checkWhole();

  if (!attempt(() => accessSync(file, constants.W_OK) ?? true)) {
    const message = say("diagnostics.unwritable", { file });
    report("error", { code: "DATABASE_UNWRITABLE", message, hint: say("diagnostics.checkOwner") });
  }
  if (format < MIGRATIONS.length) {
    const message = say("diagnostics.upgradeDue", { format, newest: MIGRATIONS.length });
    const hint = say("diagnostics.tryReplay");
    report("info", { code: "UPGRADE_DUE", message, hint });
  }

  const unknown = inspection.ledger.list({ state: "indeterminate" });
  for (const { tool, operationId, conversationId, runId, toolCallId } of unknown) {
    const message = say("diagnostics.outcomeUnknown", { tool });
    const hint = say("diagnostics.runResolve", { operationId });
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
    const message = say("diagnostics.backupOverdue");
    report("warning", { code: "BACKUP_OVERDUE", message, hint: say("diagnostics.takeBackup") });
  }

  const parts = [
    say("diagnostics.whole", { format }),
    say("diagnostics.conversations", { count: conversations }),
    formatBytes(size),
    backup
      ? say("diagnostics.lastBackup", { date: new Date(backup.takenAt).toISOString().slice(0, 10) })
      : say("diagnostics.noBackupYet"),
  ];
  return say("system.list", { parts });
}

export async function checkSandbox(report: Report, { sandbox, home, settings }: Subject): Promise<Text> {
  const { status } = sandbox;
  if (status.kind === "none") {
    const isAccepted = attempt(() => settings.current().sandbox.askWhenUnconfined) === false;
    const couldHaveOne = process.platform === "linux" || process.platform === "darwin";
    const message = say("diagnostics.noSandbox");
    report(couldHaveOne && !isAccepted ? "error" : "warning", {
      code: "NO_SANDBOX",
      message,
      hint: textIn(status, "reason"),
    });
    return say("diagnostics.none");
  }

  const leaks = await findLeaks(sandbox, home, (hint) => {
    const message = say("diagnostics.noNetwork");
    report("warning", { code: "NO_NETWORK", message, hint });
  });
  for (const leak of leaks) {
    const message = say("diagnostics.leaks", { leak });
    const hint = say("diagnostics.doNotRunUnasked", { kind: status.kind });
    report("error", { code: "SANDBOX_LEAKS", message, hint });
  }
  return leaks.length > 0
    ? say("diagnostics.notConfining", { kind: status.kind })
    : say("diagnostics.confining", { kind: status.kind });
}

async function findLeaks(sandbox: Sandbox, home: Home, unavailable: HostGate["unavailable"]): Promise<Text[]> {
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
    const message = say("diagnostics.sandboxBroken", { code, output: output.trim() });
    throw new BelayError({
      layer: "sandbox",
      code: "SANDBOX_BROKEN",
      message,
      hint: say("diagnostics.reinstallSandbox"),
    });
  }

  const rootIsWritable = sandbox.status.kind === "bubblewrap" && output.includes(`writable:${port}`);
  return [
    (existsSync(join(outside, "written")) || rootIsWritable) && say("diagnostics.leakWrite"),
    output.includes(canary) && say("diagnostics.leakRead"),
    output.includes(`connected:${port}`) && say("diagnostics.leakPort"),
  ].filter((leak) => leak !== false);
}

export async function checkWorker(report: Report, subject: Subject): Promise<Text> {
  const { home, staleParts } = subject;
  if (staleParts.length > 0) {
    const message = say("diagnostics.staleBuild", { parts: staleParts.join(", ") });
    report("warning", { layer: "host", code: "STALE_BUILD", message, hint: say("diagnostics.runBuild") });
  }

  const process = await launch(subject, [], placeAlone(home, [], []));
  await process.handshake().finally(() => process.kill());
  return say("diagnostics.buildWhole");
}
