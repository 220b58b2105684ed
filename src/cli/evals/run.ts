import { startEvalHost } from "../../evals/host/eval-host.ts";
import type { ScriptName } from "../../evals/host/harness.ts";
import { checkComparable } from "../../evals/report/compare.ts";
import { whyFailed } from "../../evals/results.ts";
import { type Progress, type RunOptions, runTasks } from "../../evals/run.ts";
import type { Host } from "../../host/host.ts";
import { shareUndici } from "../../host/models/network.ts";
import { describeFailure, toFailure } from "../../protocol/failure.ts";
import type { Build } from "../command.ts";
import { exitCodeOfSignal, whenAskedToEnd } from "../exit.ts";
import { paint, printNotice } from "../terminal/output.ts";
import { Screen } from "../terminal/screen.ts";
import { exactLine, proseLine, shorten } from "../terminal/text.ts";
import { type ChoiceFlags, chooseTasks, withPrograms } from "./choose.ts";
import { prepareReport, present, type ReportFlags } from "./present.ts";

const BAR_WIDTH = 24;

export interface EvalFlags extends ReportFlags, ChoiceFlags, Omit<RunOptions, "signal" | "onProgress" | "shard"> {
  scripted?: ScriptName;
  shard?: RunOptions["shard"];
}

export async function run(path: string | undefined, flags: EvalFlags, build: Build): Promise<void> {
  const { scripted: script, shard = { index: 1, of: 1 } } = flags;
  const { tasks: chosen, skillFolder } = await chooseTasks(path, flags, build);
  const tasks = withPrograms(chosen);
  const baseline = await prepareReport(flags);
  const names = tasks.map(({ name }) => name);
  if (baseline) checkComparable(baseline, script !== undefined, names);

  const ending = new AbortController();
  void whenAskedToEnd().then((signal) => ending.abort(signal));
  await shareUndici();
  await using evalHost = await startEvalHost({ env: process.env, distFolder: build.distFolder, script, skillFolder });
  if (flags.smoke && (await skipsForLackOfKey(evalHost.host, flags.model))) return;

  const screen = new Screen();
  const onProgress = (progress: Progress): void => showProgress(screen, progress);
  const exitCode = await runTasks(
    evalHost,
    tasks,
    { ...flags, shard, signal: ending.signal, onProgress },
    (finished) => {
      screen.settle();
      return present(finished, baseline, flags);
    },
  ).finally(() => screen.settle());

  if (exitCode === undefined) printNotice("Interrupted. The same command resumes, and repeats no finished trial.");
  process.exitCode = exitCode ?? exitCodeOfSignal(ending.signal.reason);
}

async function skipsForLackOfKey({ models }: Host, model: string | undefined): Promise<boolean> {
  const failure = await models.resolve(model, { checkOnly: true }).then(() => undefined, toFailure);
  if (!failure || !["NO_MODEL", "NO_KEY"].includes(failure.code)) return false;

  printNotice(`Skipped: the smoke suite needs your key. ${describeFailure(failure)}`);
  return true;
}

function showProgress(screen: Screen, { done, total, trial }: Progress): void {
  if (trial) {
    const mark = trial.passed ? paint("green", "pass") : paint("red", "FAIL");
    const reasons = whyFailed(trial).map((reason) => `\n       ${shorten(proseLine(reason), 200)}`);
    screen.progress(
      `${mark} ${exactLine(trial.task)} #${trial.repetition} (${done}/${total})${reasons.slice(0, 5).join("")}`,
    );
  } else if (done > 0) {
    screen.progress(`Resuming: ${done} of ${total} trials are done. --fresh starts over.`);
  }

  const filled = Math.round((done / Math.max(total, 1)) * BAR_WIDTH);
  screen.status(`${"█".repeat(filled).padEnd(BAR_WIDTH, "░")} ${done}/${total}`);
}
