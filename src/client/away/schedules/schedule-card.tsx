import { Pause, Pencil, Play, Trash2 } from "lucide-react";
import { Fragment, type ReactNode, useCallback, useState } from "react";
import { Link } from "wouter";
import type { Firing, ListedSchedule, ScheduleDetails } from "../../../protocol/schedules.ts";
import { formatDollars } from "../../../protocol/usage-sums.ts";
import { Button, IconButton } from "../../controls/button.tsx";
import { CardToggle } from "../../controls/card-toggle.tsx";
import { CopyButton } from "../../controls/copy-button.tsx";
import { Facts } from "../../controls/facts.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useHost, useOnline } from "../../state/host.ts";
import { conversationPath } from "../../state/navigation.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { shortPath } from "../../state/short-path.ts";
import { language, t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { useFolderNames } from "../../views/known-folders.ts";
import { describeTrigger, formatIn, writeRules } from "./wording.ts";

const AMISS: Firing["state"][] = ["failed", "interrupted", "paused", "not_started"];

interface CardProps {
  /** Those of all schedules, from which its own must be told apart. */
  folders: string[];
  schedule: ListedSchedule;
  /** Why it cannot run. */
  problem?: string;
  open: boolean;
  onOpen(open: boolean): void;
  onEdit(): void;
}

export function ScheduleCard({ schedule, folders, problem, open, onOpen, onEdit }: CardProps): ReactNode {
  const { id: scheduleId, name, trigger, paused, nextAt, last } = schedule;
  const [removing, setRemoving] = useState(false);
  const nameFolder = useFolderNames(folders);
  const action = useAction();
  const disabled = !useOnline() || action.busy;
  const params = { scheduleId };
  const facts = [
    describeTrigger(trigger),
    nextAt !== null && t("schedules.next", { time: formatIn(trigger, nextAt) }),
    schedule.workspace && defuse(nameFolder(schedule.workspace)),
    schedule.draft && t("drafts.name"),
  ];

  return (
    <li aria-label={defuse(name)} className="rounded-xl border bg-surface">
      <div className="flex items-center pr-3">
        <CardToggle name={name} facts={facts} open={open} onChange={onOpen}>
          {paused && (
            <span className="rounded-full bg-warning-soft px-2 py-0.5 text-warning text-xs">
              {t("schedules.paused")}
            </span>
          )}
          {last && !paused && (
            <span className="shrink-0 text-faint text-xs">
              {last.state !== "running" && last.state !== "waiting" && t("schedules.lastRun")}
              <State firing={last} />
            </span>
          )}
        </CardToggle>
      </div>
      {problem && <p className="px-4 pb-3 text-danger text-xs wrap-anywhere">{defuse(problem)}</p>}
      {open && (
        <div className="space-y-4 border-t p-4">
          <div className="flex flex-wrap items-center gap-2">
            <Button disabled={disabled} onClick={() => action.run(() => call("runSchedule", { params }))}>
              <Play className="size-3.5" />
              {t("schedules.runNow")}
            </Button>
            <Button
              disabled={disabled}
              onClick={() => action.run(() => call("changeSchedule", { params, body: { paused: !paused } }))}
            >
              {!paused && <Pause className="size-3.5" />}
              {t(paused ? "schedules.resume" : "schedules.pause")}
            </Button>
            <span className="flex-1" />
            <IconButton label={t("schedules.edit")} onClick={onEdit}>
              <Pencil />
            </IconButton>
            <IconButton label={t("schedules.remove")} onClick={() => setRemoving(true)}>
              <Trash2 />
            </IconButton>
          </div>
          <FailureNotice failure={action.failure} />
          <Details scheduleId={scheduleId} />
        </div>
      )}
      {removing && (
        <Modal
          title={t("schedules.remove")}
          description={t("schedules.removeText", { name: defuse(name) })}
          onClose={() => setRemoving(false)}
        >
          <FailureNotice failure={action.failure} />
          <div className="dialog-buttons">
            <Button onClick={() => setRemoving(false)}>{t("common.cancel")}</Button>
            <Button
              tone="danger"
              disabled={disabled}
              onClick={() => action.run(() => call("removeSchedule", { params }))}
            >
              {t("schedules.confirmRemove")}
            </Button>
          </div>
        </Modal>
      )}
    </li>
  );
}

function State({ firing: { state, conversationId } }: { firing: Firing }): ReactNode {
  const waits = useHost(({ conversations }) => conversations?.find(({ id }) => id === conversationId)?.state.waiting);
  if (state === "running" && waits)
    return <span className="shrink-0 text-warning text-xs">{t("list.mark.waiting")}</span>;

  const tone = AMISS.includes(state) ? "text-danger" : state === "running" ? "text-accent" : "text-muted";
  return <span className={`shrink-0 text-xs ${tone}`}>{t(`schedules.state.${state}`)}</span>;
}

function Details({ scheduleId }: { scheduleId: string }): ReactNode {
  const { value: details, failure } = useLoaded(
    useCallback(() => call("getSchedule", { params: { scheduleId } }), [scheduleId]),
    useHost(({ revisions }) => `${revisions.schedules} ${revisions.channels}`),
  );
  if (!details) return <FailureNotice failure={failure} />;

  const { prompt, trigger, nextTimes, workspace, mode = "default", agent, model, allow, budget, webhook } = details;
  const terms = [
    [t("schedules.runsWith"), [agent !== "builtin" && agent, model].filter(Boolean).join(" · ")],
    [t("schedules.allows"), writeRules(allow)],
    [t("schedules.spends"), budget?.dollars && formatDollars(budget.dollars, language)],
  ].filter((row): row is string[] => Boolean(row[1]));
  const address = webhook && location.origin + webhook.path;
  return (
    <>
      <Facts>
        <dt>{t("schedules.task")}</dt>
        <dd className="max-h-40 overflow-y-auto">{defuse(prompt)}</dd>
        <dt>{t("schedules.when")}</dt>
        <dd>{defuse(describeTrigger(trigger))}</dd>
        {nextTimes.length > 0 && (
          <>
            <dt>{t("schedules.nextTimes")}</dt>
            <dd>{nextTimes.map((at) => formatIn(trigger, at)).join("\n")}</dd>
          </>
        )}
        <dt>{t("home.folder.label")}</dt>
        <dd>{workspace ? defuse(shortPath(workspace)) : t("common.newFolder")}</dd>
        <dt>{t("composer.mode.label")}</dt>
        <dd>{t(`composer.mode.${mode}.name`)}</dd>
        {terms.map(([label, value = ""]) => (
          <Fragment key={label}>
            <dt>{label}</dt>
            <dd>{defuse(value)}</dd>
          </Fragment>
        ))}
        {webhook && address && (
          <>
            <dt className="self-center">{t("schedules.address")}</dt>
            <dd className="flex items-center gap-1 font-mono text-code">
              {address}
              <CopyButton text={address} label={t("schedules.copyAddress")} />
            </dd>
            <dt className="self-center">{t("schedules.secret")}</dt>
            <dd className="flex items-center gap-1 font-mono text-code">
              whsec_••••••••
              <CopyButton text={webhook.secret} label={t("schedules.copySecret")} />
            </dd>
          </>
        )}
      </Facts>
      <History details={details} />
    </>
  );
}

function History({ details: { history, trigger } }: { details: ScheduleDetails }): ReactNode {
  const word = useWords();
  const conversations = useHost((host) => host.conversations);

  return (
    <section aria-label={t("schedules.history")} className="text-sm">
      <h3 className="mb-1 font-medium">{t("schedules.history")}</h3>
      {history.length === 0 && <p className="text-faint">{t("schedules.noHistory")}</p>}
      <ul className="max-h-72 divide-y overflow-y-auto">
        {history.map((firing) => {
          const { id, dueAt, conversationId, detail, deliveries } = firing;
          const conversation = conversations?.find((known) => known.id === conversationId);
          const time = formatIn(trigger, dueAt);
          return (
            <li key={id} className="py-1.5 pointer-coarse:py-2">
              <div className="flex items-baseline justify-between gap-3">
                {conversation ? (
                  <Link href={conversationPath(conversation)} className="finger-room text-accent hover:underline">
                    {time}
                  </Link>
                ) : (
                  time
                )}
                <State firing={firing} />
              </div>
              {deliveries.map(({ channel, state }) => (
                <p key={channel} className={`text-xs ${state === "failed" ? "text-danger" : "text-faint"}`}>
                  {t(`schedules.delivery.${state}`, { channel })}
                </p>
              ))}
              {detail && (
                <p className="line-clamp-2 text-faint text-xs wrap-anywhere">{defuse(word(firing, "detail"))}</p>
              )}
            </li>
          );
        })}
      </ul>
    </section>
  );
}
