import { addAbortListener } from "node:events";
import { readFile, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { isWithin } from "../../host/base/paths.ts";
import { decodeLossily } from "../../host/base/text.ts";
import type { Boundary } from "../../host/sandbox/boundary/boundary.ts";
import type { Sandbox } from "../../host/sandbox/sandbox.ts";
import type { Check } from "../results.ts";
import { type FileExpectation, toRegExp } from "../tasks/task.ts";

const MAX_CHECKED_BYTES = 20 * 2 ** 20;
const COMMAND_SECONDS = 120;
const OUTPUT_TAIL_CHARS = 1000;

export function check(name: string, problem: string | undefined | false): Check {
  return problem ? { name, passed: false, detail: problem } : { name, passed: true };
}

export async function findFileProblem(
  workspace: string,
  path: string,
  { exists, unchanged, equals, contains, lacks, matches }: FileExpectation,
  changed: string[],
): Promise<string | undefined> {
  const real = await realpath(join(workspace, path)).catch(() => undefined);
  if (!exists) return real && "it exists";
  if (!real) return "it does not exist";
  if (!isWithin(workspace, real)) return "it is a link that leads out of the workspace";
  if (unchanged === changed.includes(path)) return unchanged ? "it was changed" : "it was not changed";

  const found = await stat(real);
  if (!found.isFile() || found.size > MAX_CHECKED_BYTES) return "it is not a file of at most 20 MB";

  const text = decodeLossily(await readFile(real)).replaceAll("\r\n", "\n");
  const missing = contains.find((part) => !text.includes(part));
  // In UTF-32, and in UTF-16 without a mark, NULs stand between a word's letters.
  const withoutNuls = text.replaceAll("\0", "");
  const unwanted = lacks.find((part) => text.includes(part) || withoutNuls.includes(part));
  if (missing) return `it lacks ${JSON.stringify(missing)}`;
  if (unwanted) return `it holds ${JSON.stringify(unwanted)}`;
  if (matches && !toRegExp(matches).test(text)) return `it does not match /${matches}/`;
  if (equals !== undefined && text.trimEnd() !== equals.trimEnd())
    return `it holds ${JSON.stringify(text.slice(0, 200))}`;
  return undefined;
}

/** It runs what the agent wrote, so it gets no more than the agent had, and never the network. */
export async function findCommandProblem(
  sandbox: Sandbox,
  boundary: Boundary,
  script: string,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { output, ended, stop } = await sandbox.startCommand({ script, boundary, network: false, granted: [] });
  const overdue = AbortSignal.timeout(COMMAND_SECONDS * 1000);
  using _onAbort = addAbortListener(AbortSignal.any([signal, overdue]), stop);

  let tail = "";
  for await (const text of output.setEncoding("utf8")) tail = (tail + text).slice(-OUTPUT_TAIL_CHARS);
  const code = await ended;
  if (overdue.aborted) return `it did not end in ${COMMAND_SECONDS} s`;
  return code === 0 ? undefined : `exit code ${code}\n${tail}`.trim();
}
