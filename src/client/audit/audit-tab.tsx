import { History } from "lucide-react";
import { type ReactNode, useCallback } from "react";
import type { AuditEntry } from "../../protocol/audit.ts";
import { call } from "../connection/api.ts";
import { FailureNotice } from "../controls/notice.tsx";
import { Empty, Loading } from "../controls/placeholders.tsx";
import { describeDecision } from "../conversation/call-wording.ts";
import { ToolRow } from "../conversation/tool-row.tsx";
import type { TabProps } from "../panel/state.ts";
import { useFollowed } from "../state/followed.ts";
import { useLoaded } from "../state/requests.ts";
import { language, t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";
import { Hosts } from "./hosts.tsx";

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
              {entry.kind === "call" ? <CallEntry id={id} entry={entry} /> : <RewindEntry entry={entry} />}
            </li>
          );
        })}
      </ol>
    </div>
  );
}

function CallEntry({
  id,
  entry: { at, turn, active, call, subagent },
}: {
  id: string;
  entry: EntryOf<"call">;
}): ReactNode {
  const facts = [
    t("panel.audit.turn", { turn }),
    subagent && t("team.by", { name: subagent }),
    call.decision && describeDecision(call.decision),
    call.resolvedByPerson && t("effects.byPerson"),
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

  return (
    <>
      <p className="flex min-h-7.5 items-center gap-2 font-medium text-muted text-sm">
        <History className="text-faint" />
        {t(failed ? `rewind.failedTo.${undone ? "undo" : "rewind"}` : done, { turn: rewind.turn })}
      </p>
      <Facts at={at} text={facts.filter(Boolean).join(" ")} />
    </>
  );
}

function Facts({ at, text }: { at: number; text: string }): ReactNode {
  return (
    <p className="pb-1 pl-6 text-faint text-xs wrap-anywhere">
      {new Date(at).toLocaleString(language, { dateStyle: "medium", timeStyle: "medium" })} · <Visible text={text} />
    </p>
  );
}
