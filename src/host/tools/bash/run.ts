import { finished } from "node:stream/promises";
import { StringDecoder } from "node:string_decoder";
import { BelayError, messageOf } from "../../../protocol/failure.ts";
import { type Command, type RunningCommand, type Sandbox, startFailure } from "../../sandbox/sandbox.ts";
import { Output } from "../output.ts";
import { type Execution, type Outcome, ToolError } from "../tool.ts";
import { explainBlocks } from "./explain.ts";
import { withNotes } from "./notes.ts";

export const PARTLY = "It may have partly run: check its effects before you repeat it.";
const LEFT_BEHIND =
  "Processes that the command left running were ended with it. To keep one, such as a server, call bash with " +
  "background: true and no &.";

export async function runCommand(
  sandbox: Sandbox,
  command: Command,
  timeoutSeconds: number,
  { id, signal, print }: Execution,
): Promise<Outcome> {
  const running = await start(sandbox, command);

  const output = new Output({ folder: command.boundary.own.output, id, keep: "ends" });
  const decoder = new StringDecoder();
  running.output.on("data", (chunk: Buffer) => print(decoder.write(chunk))).pipe(output, { end: false });

  const { code, cut } = await waitFor(running, timeoutSeconds, signal);
  await finished(running.output);
  const result = await output.result();

  const confined = sandbox.status.kind !== "none";
  const explanations = confined && cut !== "stop" ? explainBlocks(command, result.text, code !== 0) : [];
  if (!cut && (await running.leftBehind)) explanations.push(LEFT_BEHIND);

  const conclude = (state: Outcome["state"], ...notes: string[]): Outcome => ({
    ...result,
    state,
    text: withNotes(result.text, [...notes, ...explanations]),
  });

  if (code === 0) return conclude("completed");
  if (cut === "stop") return conclude("canceled", `The command was stopped. ${PARTLY}`);
  if (cut === "timeout") return conclude("failed", `The command timed out after ${timeoutSeconds} s. ${PARTLY}`);
  return conclude("failed", `Exit code ${code}`);
}

export async function start(sandbox: Sandbox, command: Command): Promise<RunningCommand> {
  try {
    return await sandbox.startCommand(command);
  } catch (error) {
    const failure = error instanceof BelayError ? error : startFailure(messageOf(error));
    throw new ToolError(failure.message, { cause: failure });
  }
}

type Cut = "stop" | "timeout";

async function waitFor(
  running: RunningCommand,
  timeoutSeconds: number,
  signal: AbortSignal,
): Promise<{ code: number; cut: Cut | undefined }> {
  let cut: Cut | undefined;
  const cutShort = (why: Cut): void => {
    cut ??= why;
    running.stop();
  };
  const onAbort = (): void => cutShort("stop");

  const timer = setTimeout(cutShort, timeoutSeconds * 1000, "timeout");
  signal.addEventListener("abort", onAbort);
  if (signal.aborted) onAbort();

  const code = await running.ended;
  clearTimeout(timer);
  signal.removeEventListener("abort", onAbort);
  return { code, cut };
}
