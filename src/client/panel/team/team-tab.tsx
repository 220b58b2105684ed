import { Square, Users } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { useShallow } from "zustand/react/shallow";
import type { Conversation } from "../../../protocol/conversations.ts";
import { Button, IconButton } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useHost, useOnline } from "../../state/host.ts";
import { conversationPath } from "../../state/navigation.ts";
import { keepPanel, showPanel, type TabProps } from "../../state/panel.ts";
import { useAction } from "../../state/requests.ts";
import { leadIdOf, useLoadedTeam, useSubagents } from "../../state/team.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { Activity, Mark, useMakeUp, usePhase } from "../../views/team-member.tsx";
import { describeUsage } from "../../views/usage-figures.ts";

export function useLead(conversation: Conversation): Conversation | undefined {
  const listed = useHost(({ conversations }) => conversations?.find(({ id }) => id === leadIdOf(conversation)));
  return conversation.extra.parent ? listed : conversation;
}

function useMembers(lead: Conversation | undefined): Conversation[] {
  return useSubagents(useShallow((known) => lead?.state.subagents?.flatMap((id) => known[id] ?? []) ?? []));
}

/** For the header. It is there for as long as the conversation is, so it also loads the team. */
export function TeamButton({ conversation }: TabProps): ReactNode {
  const word = useWords();
  const failure = useLoadedTeam(conversation);
  const members = useMembers(useLead(conversation));
  const working = members.filter(({ status }) => status === "running").length;
  const isBusy = useOnline() && working > 0;
  const label = isBusy ? t("team.working", { count: working }) : t("team.count", { count: members.length });

  return (
    <Button
      data-crowds
      tone="quiet"
      shape="chip"
      className="shrink-0"
      aria-label={label}
      title={failure ? word(failure, "message") : label}
      onClick={() => showPanel("team")}
    >
      <Users className={failure ? "text-danger" : isBusy ? "text-accent" : ""} />
      <span className="tabular-nums max-sm:hidden">{isBusy ? `${working}/${members.length}` : members.length}</span>
    </Button>
  );
}

export function TeamTab({ conversation }: TabProps): ReactNode {
  const lead = useLead(conversation);
  const members = useMembers(lead);
  if (!lead) return null;

  return (
    <nav aria-label={t("panel.tab.team")} className="p-3">
      <Member member={lead} isOpen={lead.id === conversation.id} />
      <ul className="ml-4.5">
        {members.map((member) => (
          <li
            key={member.id}
            className="relative border-l pl-4 before:absolute before:top-0 before:-left-px before:h-5 before:w-4 before:border-line before:border-b last:border-transparent last:before:rounded-bl-lg last:before:border-l"
          >
            <Member member={member} isOpen={member.id === conversation.id} />
          </li>
        ))}
      </ul>
    </nav>
  );
}

function Member({ member, isOpen }: { member: Conversation; isOpen: boolean }): ReactNode {
  const { id: conversationId, name, status, state, extra } = member;
  const phase = usePhase(member);
  const stopping = useAction();
  const canStop = useOnline() && status === "running" && extra.parent !== undefined;
  const used = describeUsage(state.usage);
  const cost = used && (extra.parent ? used : t("team.inAll", { usage: used }));

  // On a narrow screen the panel lies over the transcript that the person has asked for.
  function follow(): void {
    if (!matchMedia("(min-width: 64rem)").matches) showPanel(null);
    else if (!isOpen) keepPanel();
  }

  return (
    <>
      <div className={`flex items-center rounded-xl pr-1 hover:bg-hover ${isOpen ? "bg-hover" : ""}`}>
        <Link
          href={conversationPath(member)}
          aria-current={isOpen ? "page" : undefined}
          onClick={follow}
          className="grid min-w-0 flex-1 grid-cols-[auto_minmax(0,1fr)] items-center gap-x-2.5 gap-y-0.5 rounded-xl px-3 py-2.5"
        >
          <Mark phase={phase} />
          <span className="truncate font-medium text-sm">{defuse(name)}</span>
          <span className="col-start-2 truncate text-muted text-xs">
            <Activity member={member} phase={phase} />
          </span>
          <span className="col-start-2 text-faint text-xs tabular-nums wrap-anywhere">
            {[useMakeUp(member), cost].filter(Boolean).join(" · ")}
          </span>
        </Link>
        {canStop && (
          <IconButton
            label={t("team.stop", { name })}
            disabled={stopping.busy}
            onClick={() => stopping.run(() => call("stopRun", { params: { conversationId } }))}
          >
            <Square className="size-3 fill-current" />
          </IconButton>
        )}
      </div>
      <FailureNotice failure={stopping.failure} />
    </>
  );
}
