import { Plus } from "lucide-react";
import { type ReactNode, useCallback, useState } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { Schedule } from "../../../protocol/schedules.ts";
import { Button } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading, Placeholder } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useHost } from "../../state/host.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { Page } from "../../views/page.tsx";
import { ScheduleCard } from "./schedule-card.tsx";
import { ScheduleForm } from "./schedule-form.tsx";

export function SchedulesPage({ status }: { status: Status }): ReactNode {
  const [form, setForm] = useState<{ schedule?: Schedule }>();
  const [openId, setOpenId] = useState<string>();
  const { value: schedules, failure } = useLoaded(
    useCallback(() => call("listSchedules"), []),
    useHost(({ revisions }) => revisions.schedules),
  );

  const isEmpty = schedules?.length === 0;
  const adding = (
    <Button tone={isEmpty ? "primary" : "quiet"} onClick={() => setForm({})}>
      <Plus className="size-3.5" />
      {t("schedules.add")}
    </Button>
  );

  function closeForm(savedId?: string): void {
    setForm(undefined);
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
                  onEdit={() => setForm({ schedule })}
                />
              ))}
            </ul>
            <p className="px-1 text-faint text-xs">{t("schedules.needsServer")}</p>
          </div>
        </div>
      )}
      {form && <ScheduleForm status={status} schedule={form.schedule} onClose={closeForm} />}
    </Page>
  );
}
