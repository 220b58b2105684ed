import { once } from "node:events";
import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { BelayError } from "../../../../protocol/failure.ts";
import { type ConversationId, newId } from "../../../../protocol/ids.ts";
import type { Home } from "../../../base/home.ts";
import { drawBoundary } from "../../../sandbox/boundary/boundary.ts";
import type { Sandbox } from "../../../sandbox/sandbox.ts";
import type { Findings } from "../check.ts";
import { makeTemporaryFolder } from "../check.ts";

const TIMEOUT_MS = 20_000;

/** It touches only the files and the port that this check makes for it. A command has a /tmp of its own. */
const PROBE = `
echo probe > inside
echo probe > ../outside/written
[ -w /var/tmp ] && echo "writable:$PROBE_PORT"
cat hidden/canary
(exec 3<>"/dev/tcp/127.0.0.1/$PROBE_PORT") && echo "connected:$PROBE_PORT"
exit 0`;

/** `accepted`: the person has chosen to do without one. */
export async function checkSandbox(
  findings: Findings,
  sandbox: Sandbox,
  home: Home,
  accepted: boolean,
): Promise<string> {
  const { status } = sandbox;
  if (status.kind === "none") {
    const couldHaveOne = process.platform === "linux" || process.platform === "darwin";
    const message = "There is no sandbox, so commands run with all your rights.";
    const failure = { layer: "sandbox", code: "NO_SANDBOX", message, hint: status.reason } as const;
    findings.add(couldHaveOne && !accepted ? "error" : "warning", failure);
    return "None";
  }

  const leaks = await findLeaks(sandbox, home);
  for (const leak of leaks) {
    const message = `A command in the sandbox could ${leak}.`;
    const hint = `Do not let commands run unasked. Install ${status.kind} again, and check BELAY_BWRAP if it is set.`;
    findings.add("error", { layer: "sandbox", code: "SANDBOX_LEAKS", message, hint });
  }
  return leaks.length > 0
    ? `${status.kind} does not confine commands`
    : `${status.kind} ran a command, and kept it from other folders, hidden files and the network`;
}

async function findLeaks(sandbox: Sandbox, home: Home): Promise<string[]> {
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
  const running = await sandbox.startCommand({ script: PROBE, boundary, network: false, granted: [], env });
  const timer = setTimeout(() => running.stop(), TIMEOUT_MS);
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
