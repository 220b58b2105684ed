import { Plus } from "lucide-react";
import { type ReactNode, useCallback, useState } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { Schedule } from "../../../protocol/schedules.ts";
import { loadAssistants } from "../../composer/assistants.ts";
import { whyBroken } from "../../composer/broken.ts";
import { Button } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading, Placeholder } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useHost } from "../../state/host.ts";
import { useKept } from "../../state/kept.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { Page } from "../../views/page.tsx";
import { ScheduleCard } from "./schedule-card.tsx";
import { ScheduleForm } from "./schedule-form.tsx";

export function SchedulesPage({ status }: { status: Status }): ReactNode {
  // Kept, so that a reload brings the form back with what was typed. Empty for a new one.
  const [editedId, setEditedId] = useKept<string>("editedSchedule");
  const [openId, setOpenId] = useState<string>();
  const { value: schedules, failure } = useLoaded(
    useCallback(() => call("listSchedules"), []),
    useHost(({ revisions }) => revisions.schedules),
  );

  const assistants = useLoaded(loadAssistants).value;
  const edited = schedules?.find(({ id }) => id === editedId);

  const isEmpty = schedules?.length === 0;
  const adding = (
    <Button tone={isEmpty ? "primary" : "quiet"} onClick={() => setEditedId("")}>
      <Plus className="size-3.5" />
      {t("schedules.add")}
    </Button>
  );

  function problemOf({ assistant: name, agent, model }: Schedule): string | undefined {
    const assistant = assistants?.find(
      (one) => !one.off && [one.id, one.name].some((word) => word.toLowerCase() === name?.toLowerCase()),
    );
    if (name && assistants && !assistant) return t("uses.broken.assistant", { name });
    return whyBroken(status, { agent: agent ?? assistant?.agent, model: model ?? assistant?.model });
  }

  function closeForm(savedId?: string): void {
    setEditedId(undefined);
    if (savedId) setOpenId(savedId);
  }

  return (
    <Page title={t("schedules.title")} details={Boolean(schedules?.length) && adding}>
      {!schedules && !failure && <Loading />}
      {isEmpty && (
        <Placeholder title={t("schedules.empty")} text={t("schedules.emptyText")}>
          {adding}
        </Placeholder>
      )}
      {(failure || Boolean(schedules?.length)) && (
        <div className="min-h-0 flex-1 overflow-y-auto">
          <div className="column max-w-184 space-y-3 py-5">
            <FailureNotice failure={failure} />
            <ul className="space-y-3">
              {schedules?.map((schedule) => (
                <ScheduleCard
                  folders={schedules.flatMap(({ workspace }) => workspace ?? [])}
                  key={schedule.id}
                  schedule={schedule}
                  open={schedule.id === openId}
                  onOpen={(open) => setOpenId(open ? schedule.id : undefined)}
                  problem={problemOf(schedule)}
                  onEdit={() => setEditedId(schedule.id)}
                />
              ))}
            </ul>
            <p className="px-1 text-faint text-xs">{t("schedules.needsServer")}</p>
          </div>
        </div>
      )}
      {(edited || editedId === "") && <ScheduleForm status={status} schedule={edited} onClose={closeForm} />}
    </Page>
  );
}
