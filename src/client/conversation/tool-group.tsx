import { Layers } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Message, ToolCall } from "../../protocol/messages.ts";
import { setsChecklist } from "../../protocol/plan-steps.ts";
import { Fold } from "../controls/fold.tsx";
import { t } from "../text/translate.ts";
import { toolLook } from "../views/approvals/tools.ts";
import { ToolRow } from "../views/calls/tool-row.tsx";

/** From this many calls on, a group gets a line of its own by which it folds. */
const FOLDING_CALLS = 5;

interface GroupProps {
  message: Extract<Message, { type: "tool_group" }>;
  /** The person typed the command, and wants to see what it prints. */
  typed: boolean;
}

/** The calls that the model made in one step. */
export function ToolGroup({ message: { id, conversationId, content: calls }, typed }: GroupProps): ReactNode {
  // Decided once, so that a group does not close under the reader's eyes when its last call ends.
  const [startsOpen] = useState(() =>
    calls.some(({ state, alert, jobEnd, pictures }) => state !== "completed" || alert || pictures || jobEnd?.exitCode),
  );

  const rows = calls.flatMap((call, index) => {
    // The checklist follows, and says it all.
    if (call.state === "completed" && setsChecklist(call)) return [];

    const rowId = calls.length === 1 ? id : `${id}/${index}`;
    return <ToolRow key={rowId} id={rowId} conversationId={conversationId} call={call} typed={typed} />;
  });
  if (rows.length <= 1) return rows;

  const summary = (
    <>
      <Layers className="text-faint" />
      <span className="shrink-0 font-medium">{t("conversation.calls", { count: calls.length })}</span>
      <span className="flex-1 truncate text-faint">{tally(calls)}</span>
    </>
  );

  return (
    <div className="py-1">
      <div className="rounded-xl border px-3 py-1">
        {calls.length < FOLDING_CALLS ? (
          rows
        ) : (
          <Fold id={id} summary={summary} startsOpen={startsOpen}>
            {rows}
          </Fold>
        )}
      </div>
    </div>
  );
}

function tally(calls: ToolCall[]): string {
  return [...Map.groupBy(calls, ({ name }) => toolLook(name).verb)]
    .map(([verb, { length }]) => `${verb} ×${length}`)
    .join(" · ");
}
