import { CircleAlert, CirclePause, CircleStop, History, type LucideIcon, SquareTerminal } from "lucide-react";
import { type ReactNode, useCallback } from "react";
import type { AuditEntry } from "../../../protocol/audit.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import type { TabProps } from "../../state/panel.ts";
import { useLoaded } from "../../state/requests.ts";
import { nameFailure } from "../../text/failures.ts";
import { formatMoment, joinSentences } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { describeDecision, describeFinding } from "../../views/calls/call-wording.ts";
import { ToolRow } from "../../views/calls/tool-row.tsx";
import { Hosts } from "./hosts.tsx";

const COMMAND_CHARS = 300;

type EntryOf<Kind extends AuditEntry["kind"]> = Extract<AuditEntry, { kind: Kind }>;

export function AuditTab({ conversation: { id: conversationId } }: TabProps): ReactNode {
  const { value: entries, failure } = useLoaded(
    useCallback(() => call("getAudit", { params: { conversationId } }), [conversationId]),
    useFollowed(({ auditRevision }) => auditRevision),
  );
  if (!entries && !failure) return <Loading />;

  return (
    <div className="px-4 py-2">
      <FailureNotice failure={failure} />
      {entries?.length === 0 && <Empty text={t("panel.audit.none")} />}
      <Hosts conversationId={conversationId} />
      <ol className="divide-y">
        {entries?.map((entry, index) => {
          const id = `audit/${conversationId}/${index}`;
          return (
            <li key={id} className="py-1.5">
              <Entry id={id} entry={entry} />
            </li>
          );
        })}
      </ol>
    </div>
  );
}

function Entry({ id, entry }: { id: string; entry: AuditEntry }): ReactNode {
  const word = useWords();
  const { at } = entry;
  const turn = "turn" in entry && entry.turn !== undefined && t("panel.audit.turn", { turn: entry.turn });

  switch (entry.kind) {
    case "call":
      return <CallEntry id={id} entry={entry} />;
    case "rewind":
      return <RewindEntry entry={entry} />;
    case "request": {
      const { route, model, outcome, status, requestId } = entry.attempt;
      const facts = [
        turn,
        entry.subagent && t("team.by", { name: entry.subagent }),
        `${route}/${model}`,
        requestId && t("common.requestId", { id: requestId }),
      ];
      const title = t("panel.audit.request", { reason: nameFailure(outcome, status) });
      return <Line icon={CircleAlert} title={title} at={at} facts={facts} />;
    }
    case "job": {
      const { command, status, exitCode } = entry.job;
      const end = exitCode === undefined ? t(`panel.jobs.status.${status}`) : t("panel.jobs.exitCode", { exitCode });
      return (
        <Line
          icon={SquareTerminal}
          title={t("panel.audit.job", { end })}
          at={at}
          facts={[command.slice(0, COMMAND_CHARS)]}
        />
      );
    }
    case "run": {
      const { outcome, failure } = entry;
      const icon = outcome === "paused" ? CirclePause : failure ? CircleAlert : CircleStop;
      const facts = [turn, failure && word(failure, "message")];
      return (
        <Line
          icon={icon}
          title={t(`panel.audit.run.${outcome === "finished" ? "steered" : outcome}`)}
          at={at}
          facts={facts}
        />
      );
    }
  }
}

function CallEntry({
  id,
  entry: { at, turn, active, call, subagent },
}: {
  id: string;
  entry: EntryOf<"call">;
}): ReactNode {
  const word = useWords();
  const facts = [
    t("panel.audit.turn", { turn }),
    subagent && t("team.by", { name: subagent }),
    call.decision && describeDecision(call.decision, word),
    describeFinding(call),
    !active && t("panel.audit.inactive"),
  ];

  return (
    <>
      <ToolRow id={id} call={call} />
      <Facts at={at} text={facts.filter(Boolean).join(" · ")} />
    </>
  );
}

function RewindEntry({ entry }: { entry: EntryOf<"rewind"> }): ReactNode {
  const { at, undone, rewind, restored, left, failed } = entry;
  const done = undone ? "rewind.undone" : (`rewind.done.${rewind.only ? "only" : rewind.what}` as const);
  const facts = [t("rewind.restored", { count: restored }), left && t("rewind.leftCount", { count: left })];

  const title = t(failed ? `rewind.failedTo.${undone ? "undo" : "rewind"}` : done, { turn: rewind.turn });
  return <Line icon={History} title={title} at={at} facts={[joinSentences(facts)]} />;
}

interface LineProps {
  icon: LucideIcon;
  title: string;
  at: number;
  facts: (string | false | undefined)[];
}

function Line({ icon: Icon, title, at, facts }: LineProps): ReactNode {
  return (
    <>
      <p className="flex min-h-7.5 items-center gap-2 font-medium text-muted text-sm">
        <Icon className="text-faint" />
        {title}
      </p>
      <Facts at={at} text={facts.filter(Boolean).join(" · ")} />
    </>
  );
}

function Facts({ at, text }: { at: number; text: string }): ReactNode {
  return (
    <p className="pb-1 pl-6 text-faint text-xs wrap-anywhere">
      {formatMoment(at, "medium")} · <Visible text={text} />
    </p>
  );
}
