import type { Run, Snapshot } from "../../protocol/conversations.ts";
import type { Message } from "../../protocol/messages.ts";

export type Row =
  | { kind: "message"; key: string; message: Message }
  /** `explained`: a notice in the run already shows its failure. `reply`: the last thing that the agent said. */
  | { kind: "run"; key: string; run: Run; explained: boolean; reply?: string };

/** The messages in order, each run's own row after its last message. */
export function toRows({ messages, runs }: Snapshot): Row[] {
  const byRun = Map.groupBy(messages, ({ runId }) => runId);
  const runsAfter = Map.groupBy(runs, (run) => {
    const last = byRun.get(run.id)?.at(-1);
    return last ?? messages.findLast(({ createdAt }) => createdAt <= run.startedAt) ?? messages.at(-1);
  });

  return messages.flatMap((message): Row[] => [
    { kind: "message", key: message.id, message },
    ...(runsAfter.get(message) ?? []).map((run) => runRow(run, byRun.get(run.id) ?? [])),
  ]);
}

function runRow(run: Run, messages: Message[]): Row {
  const explained = messages.some(
    (message) => message.type === "notice" && message.content.failure?.message === run.failure?.message,
  );
  const last = messages.findLast(({ type, position }) => type === "text" && position === "left");
  const reply = run.outcome && last?.type === "text" ? last.content.content : undefined;
  return { kind: "run", key: run.id, run, explained, reply };
}
