import { ExternalLink, Square } from "lucide-react";
import { type ReactNode, useCallback, useEffect, useState } from "react";
import type { ConversationId } from "../../../protocol/ids.ts";
import type { Job, JobPort } from "../../../protocol/jobs.ts";
import { Button } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Empty, Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useOnline } from "../../state/host.ts";
import type { TabProps } from "../../state/panel.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { formatTime } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { Output } from "../../views/calls/output.tsx";
import { useJobs } from "./use-jobs.ts";

const POLL_MS = 1000;

export function JobsTab({ conversation: { id } }: TabProps): ReactNode {
  const { value: jobs, failure } = useJobs(id);
  if (!jobs && !failure) return <Loading />;

  return (
    <div className="space-y-3 p-3">
      <FailureNotice failure={failure} />
      {jobs?.length === 0 && <Empty text={t("panel.jobs.none")} />}
      {jobs?.toReversed().map((job) => (
        <JobCard key={`${job.id}/${job.startedAt}`} conversationId={id} job={job} />
      ))}
    </div>
  );
}

export function PortLink({ port, url }: JobPort): ReactNode {
  return (
    <a
      href={url}
      target="_blank"
      rel="noreferrer"
      className="mt-1 flex w-fit items-center gap-1.5 text-sm underline pointer-coarse:py-1.5"
    >
      <ExternalLink className="size-3.5" />
      {t("panel.jobs.open", { port, address: new URL(url).host })}
    </a>
  );
}

export function JobCard({ conversationId, job }: { conversationId: ConversationId; job: Job }): ReactNode {
  const { id: jobId, command, network, ports, status, exitCode, startedAt } = job;
  const online = useOnline();
  const running = online && status === "running";
  const stopping = useAction();
  const [polls, setPolls] = useState(0);
  const { value, failure } = useLoaded(
    useCallback(() => call("readJob", { params: { conversationId, jobId } }), [conversationId, jobId]),
    `${status}/${polls}`,
  );

  // Each read waits for the one before it, so a slow host is not asked ever more.
  useEffect(() => {
    if (!running || !(value ?? failure)) return;
    const timer = setTimeout(() => setPolls((count) => count + 1), POLL_MS);
    return () => clearTimeout(timer);
  }, [running, value, failure]);

  const endTone = exitCode ? "bg-danger" : "bg-line-strong";
  const facts = [
    status === "running" && !online ? t("conversation.call.unknown") : t(`panel.jobs.status.${status}`),
    status === "exited" && exitCode !== undefined && t("panel.jobs.exitCode", { exitCode }),
    t("panel.jobs.started", { time: formatTime(startedAt) }),
    running && job.wakes && t("panel.jobs.wakes"),
    network && t("composer.network.label"),
  ];

  return (
    <section aria-label={command} className="divide-y overflow-hidden rounded-xl border bg-surface">
      <div className="flex items-start gap-2.5 py-2 pr-2 pl-3">
        <span className={`mt-1.5 size-2 shrink-0 rounded-full ${running ? "bg-accent" : endTone}`} />
        <div className="min-w-0 flex-1">
          <p className="max-h-24 overflow-y-auto whitespace-pre-wrap font-mono text-code wrap-anywhere">
            <Visible text={command} />
          </p>
          <p className="text-faint text-xs">{facts.filter(Boolean).join(" · ")}</p>
          {running && ports.map((port) => <PortLink key={port.port} {...port} />)}
        </div>
        {running && (
          <Button
            disabled={stopping.busy}
            onClick={() => stopping.run(() => call("stopJob", { params: { conversationId, jobId } }))}
          >
            <Square className="size-3 fill-current" />
            <span className="max-sm:sr-only">{t("panel.jobs.stop")}</span>
          </Button>
        )}
      </div>
      <FailureNotice failure={stopping.failure ?? failure} />
      {value && <Output text={value.output || t("conversation.noOutput")} live />}
    </section>
  );
}
