import { CircleAlert, CircleCheck, CircleDashed, CirclePause, CircleStop, Hand } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Conversation, RunOutcome } from "../../protocol/conversations.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { Spinner } from "../controls/button.tsx";
import { useHost, useOnline } from "../state/host.ts";
import { conversationPath } from "../state/navigation.ts";
import { useSubagents } from "../state/team.ts";
import { t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";
import { toolLook } from "./approvals/tools.ts";
import { describeUsage } from "./usage-figures.ts";

type Phase = RunOutcome | "queued" | "running" | "waiting" | "unknown";

const MARKS: Record<Phase, ReactNode> = {
  queued: <CircleDashed className="size-3.5 text-faint" />,
  unknown: <CircleDashed className="size-3.5 text-faint" />,
  running: <Spinner />,
  waiting: <Hand className="size-3.5 text-warning" />,
  finished: <CircleCheck className="size-3.5 text-accent" />,
  failed: <CircleAlert className="size-3.5 text-danger" />,
  interrupted: <CircleAlert className="size-3.5 text-warning" />,
  stopped: <CircleStop className="size-3.5 text-faint" />,
  paused: <CirclePause className="size-3.5 text-warning" />,
};

export function usePhase({ status, state, extra }: Conversation): Phase {
  const online = useOnline();
  if (state.waiting + state.unresolved > 0) return "waiting";
  if (status === "running") return online ? "running" : "unknown";
  return (extra.parent && state.queue.length > 0 ? undefined : state.lastOutcome) ?? "queued";
}

export function Mark({ phase }: { phase: Phase }): ReactNode {
  return (
    <span role="img" aria-label={t(`team.phase.${phase}`)} className="flex shrink-0">
      {MARKS[phase]}
    </span>
  );
}

/** Its type, its agent unless that is Belay's own, and its model. */
export function useMakeUp({ type, model, extra }: Conversation): string {
  const agent = useHost(({ status }) => status?.agents.find(({ id }) => id === type)?.name ?? type);
  return [extra.parent?.type, type !== "builtin" && agent, model].filter(Boolean).join(" · ");
}

/** What it is doing, or else how it stands. */
export function Activity({ member, phase }: { member: Conversation; phase: Phase }): ReactNode {
  const { lastCall } = member.state;
  if (phase !== "running" || !lastCall) return t(`team.phase.${phase}`);

  const { workspace } = member.extra;
  // The targets of these two tools are words, not names.
  const isUnnamed = lastCall.target === workspace || lastCall.tool === "update_plan" || lastCall.tool === "jobs";
  const target = isUnnamed ? "" : lastCall.target.replace(`${workspace}/`, "");
  return <Visible text={`${toolLook(lastCall.tool).verb} ${target.split("\n", 1)[0]}`} />;
}

/** Stands under the call that gave a subagent its task, and leads to its transcript. */
export function TaskLine({ subagentId }: { subagentId: ConversationId }): ReactNode {
  const member = useSubagents((subagents) => subagents[subagentId]);
  return member && <MemberLine member={member} />;
}

function MemberLine({ member }: { member: Conversation }): ReactNode {
  const phase = usePhase(member);
  const facts = [useMakeUp(member), describeUsage(member.state.usage)].filter(Boolean).join(" · ");

  return (
    <div className="mb-1 ml-1.75 border-l pl-2">
      <Link
        href={conversationPath(member)}
        title={t("team.open", { name: member.name })}
        className="flex flex-wrap items-center gap-x-3 rounded-lg px-2 py-1 text-faint text-xs hover:bg-hover pointer-coarse:py-2"
      >
        <span className="flex min-w-0 flex-1 basis-40 items-center gap-2 text-muted">
          <Mark phase={phase} />
          <span className="truncate">
            <Activity member={member} phase={phase} />
          </span>
        </span>
        <span className="tabular-nums wrap-anywhere max-sm:w-full max-sm:pl-5.5">{facts}</span>
      </Link>
    </div>
  );
}
