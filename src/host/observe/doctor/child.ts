import { dirname, join } from "node:path";
import { BelayError } from "../../../protocol/failure.ts";
import { attempt } from "../../sandbox/inspect.ts";
import { runProcess } from "../../sandbox/processes.ts";

const TIMEOUT_MS = 10 * 60_000;

interface Caller {
  env: NodeJS.ProcessEnv;
  distFolder: string;
  signal: AbortSignal;
}

/** Runs `belay doctor` for the page. Reading the whole database in the server's process would hold up every turn. */
export async function callDoctor(words: string[], { env, distFolder, signal }: Caller): Promise<unknown> {
  const program = join(dirname(distFolder), "bin", "belay.js");
  const { output, failure } = await runProcess(process.execPath, [program, "doctor", ...words], {
    env,
    signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS)]),
    // It has temporary folders to remove.
    killSignal: "SIGTERM",
  });

  // It exits with 1 when a check finds an error, so only its output says whether it ran.
  const reply = attempt(() => JSON.parse(output));
  if (reply) return reply;

  const message = `The checks could not be run: ${failure.slice(-500)}`;
  throw new BelayError({ layer: "host", code: "DOCTOR_FAILED", message, hint: 'Run "belay doctor" in a terminal.' });
}
