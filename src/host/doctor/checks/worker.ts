import { readManifest, verifyBundle } from "../../agents/builtin/bundle.ts";
import { WorkerPool } from "../../agents/builtin/pool.ts";
import type { Log } from "../../home/log.ts";
import type { Sandbox } from "../../sandbox/sandbox.ts";

export async function checkWorker(distFolder: string, sandbox: Sandbox, log: Log): Promise<string> {
  const manifest = await readManifest(distFolder);
  await verifyBundle(distFolder, manifest, "extended");

  const pool = new WorkerPool(sandbox, () => verifyBundle(distFolder, manifest), log);
  try {
    await pool.acquire();
  } finally {
    await pool.close();
  }
  return "Every file has the hash that it was built with, and the worker starts and answers";
}
