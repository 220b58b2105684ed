import type { Snapshot } from "../../protocol/conversations.ts";
import type { Failure } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { NO_USAGE } from "../../protocol/reducer/usage.ts";
import { EXIT } from "../exit.ts";
import { printProblem } from "../terminal/output.ts";
import { jsonLine } from "../terminal/text.ts";
import type { AnswerSchema, Verdict } from "./schema.ts";

const MAX_CORRECTIONS = 2;

/** What a script gets from a turn in place of its reply: one object, or an answer that fits a schema, or both. */
export class Result {
  schema: AnswerSchema | undefined;
  conversationId: ConversationId | null = null;
  readonly #asObject: boolean;
  #verdict: Verdict | undefined;
  #snapshot: Snapshot | undefined;
  #corrections = 0;

  constructor(asObject: boolean) {
    this.#asObject = asObject;
  }

  get isWanted(): boolean {
    return this.#asObject || this.schema !== undefined;
  }

  /** Hears the end of each run, with its last reply if it has finished. */
  noteEnd(snapshot: Snapshot, reply: string | undefined): void {
    this.#snapshot = snapshot;
    this.#verdict = reply === undefined ? undefined : (this.schema?.check(reply) ?? { value: reply });
  }

  /** What the agent is to put right, while it has tries left. */
  takeProblem(): string | undefined {
    const verdict = this.#verdict;
    if (!verdict || !("problem" in verdict) || this.#corrections++ >= MAX_CORRECTIONS) return undefined;
    return verdict.problem;
  }

  /** Returns the exit code, which is a failure's if the answer does not fit. `thrown` ended the command early. */
  print(turnCode: number, thrown?: Failure): number {
    const verdict = this.#verdict;
    const run = this.#snapshot?.runs.at(-1);
    const misfit = verdict && "problem" in verdict ? misfitOf(verdict.problem) : undefined;
    const answer = verdict && "value" in verdict ? verdict : undefined;
    const exitCode = misfit && (turnCode === EXIT.finished || turnCode === EXIT.denied) ? EXIT.failed : turnCode;
    if (misfit) printProblem(misfit.message);

    if (!this.#asObject) {
      if (answer) process.stdout.write(jsonLine(answer.value));
      return exitCode;
    }

    const failure = thrown ?? misfit ?? run?.failure;
    const receipt = run?.receipt ?? null;
    process.stdout.write(
      jsonLine({
        conversationId: this.conversationId,
        status: thrown || misfit ? "failed" : (run?.outcome ?? "running"),
        exitCode,
        answer: answer ? answer.value : null,
        error: failure ? { layer: failure.layer, code: failure.code, message: failure.message } : null,
        usage: receipt?.usage ?? run?.usage ?? NO_USAGE,
        receipt,
      }),
    );
    return exitCode;
  }
}

function misfitOf(problem: string): Failure {
  return { layer: "agent", code: "BAD_ANSWER", message: `The answer does not fit the schema: ${problem}.` };
}
