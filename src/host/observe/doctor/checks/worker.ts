import { ExtensionProcess } from "../../../addons/extensions/process.ts";
import type { Log } from "../../../base/log/log.ts";
import { verifyExtensionsProgram } from "../../../base/manifest.ts";
import type { Sandbox } from "../../../sandbox/sandbox.ts";
import type { Findings } from "../check.ts";

export interface WorkerParts {
  distFolder: string;
  /** The parts of a checkout's build that are older than their source. */
  staleParts: string[];
  sandbox: Sandbox;
  log: Log;
}

export async function checkWorker(
  findings: Findings,
  { distFolder, staleParts, sandbox, log }: WorkerParts,
): Promise<string> {
  if (staleParts.length > 0) {
    const message = `This build is older than its source (${staleParts.join(", ")}).`;
    findings.add("warning", { layer: "host", code: "STALE_BUILD", message, hint: 'Run "npm run build".' });
  }

  const { script, folder } = await verifyExtensionsProgram(distFolder);
  const process = new ExtensionProcess(sandbox.startWorker(script, [folder]), [], log);
  await process.handshake().finally(() => process.kill());
  return "Every file has the hash that it was built with, and the extensions' process starts and answers";
}
