import type { Run, Snapshot } from "../../protocol/conversations.ts";
import type { RunId } from "../../protocol/ids.ts";
import type { Message } from "../../protocol/messages.ts";

export type Row =
  | { kind: "message"; key: string; message: Message; run?: Run }
  /** `continued`: a later run picked its turn up. `reply`: the last thing that the agent said. `last`: its last message. */
  | { kind: "run"; key: string; run: Run; continued: boolean; reply?: string; last?: Message };

/** The messages in order, each run's own row after its last message. */
export function toRows({ messages, runs }: Snapshot): Row[] {
  const byRun = Map.groupBy(messages, ({ runId }) => runId);
  const runsAfter = Map.groupBy(runs, (run) => {
    const last = byRun.get(run.id)?.at(-1);
    return last ?? messages.findLast(({ createdAt }) => createdAt <= run.startedAt) ?? messages.at(-1);
  });

  const runsById = new Map<RunId | null, Run>(runs.map((run) => [run.id, run]));
  const lastOfTurn = new Map(runs.filter(({ kind }) => kind === "reply").map((run) => [run.turn, run]));
  const isContinued = (run: Run): boolean => (lastOfTurn.get(run.turn)?.seq ?? 0) > run.seq;

  return messages.flatMap((message): Row[] => {
    const ended = runsAfter.get(message) ?? [];
    const rows = ended.map((run) => runRow(run, byRun.get(run.id) ?? [], isContinued(run)));
    return ended.some((run) => repeatsFailure(message, run))
      ? rows
      : [{ kind: "message", key: message.id, message, run: runsById.get(message.runId) }, ...rows];
  });
}

/** The run's own row tells of its failure. */
function repeatsFailure(message: Message, { failure }: Run): boolean {
  return failure !== undefined && message.type === "notice" && message.content.failure?.message === failure.message;
}

function runRow(run: Run, messages: Message[], continued: boolean): Row {
  if (!run.outcome) return { kind: "run", key: run.id, run, continued };

  const said = messages.findLast(({ type, position }) => type === "text" && position === "left");
  const reply = said?.type === "text" ? said.content.content : undefined;
  return { kind: "run", key: run.id, run, continued, reply, last: messages.at(-1) };
}
