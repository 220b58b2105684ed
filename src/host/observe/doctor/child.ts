import { execFile } from "node:child_process";
import { dirname, join } from "node:path";
import { BelayError } from "../../../protocol/failure.ts";
import { attempt } from "../../sandbox/inspect.ts";

const TIMEOUT_MS = 10 * 60_000;
const MAX_OUTPUT_BYTES = 64 * 2 ** 20;

interface Caller {
  env: NodeJS.ProcessEnv;
  distFolder: string;
  signal: AbortSignal;
}

/** Runs `belay doctor` for the page. Reading the whole database in the server's process would hold up every turn. */
export function callDoctor(words: string[], { env, distFolder, signal }: Caller): Promise<unknown> {
  const program = join(dirname(distFolder), "bin", "belay.js");
  const options = { env, signal, timeout: TIMEOUT_MS, maxBuffer: MAX_OUTPUT_BYTES, windowsHide: true };

  return new Promise((resolve, reject) => {
    // It exits with 1 when a check finds an error, so only its output says whether it ran.
    execFile(process.execPath, [program, "doctor", ...words], options, (error, stdout, stderr) => {
      const reply = attempt(() => JSON.parse(stdout));
      if (reply) return resolve(reply);

      const message = `The checks could not be run: ${stderr.trim().slice(-500) || error?.message}`;
      reject(
        new BelayError({ layer: "host", code: "DOCTOR_FAILED", message, hint: 'Run "belay doctor" in a terminal.' }),
      );
    });
  });
}
