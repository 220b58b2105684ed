import { Play } from "lucide-react";
import { type ReactNode, type SubmitEvent, useCallback, useState } from "react";
import type { Conversation } from "../../../protocol/conversations.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { Button } from "../../controls/button.tsx";
import { Fold } from "../../controls/fold.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call, request } from "../../state/connection/api.ts";
import { useOnline } from "../../state/host.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { JobCard, PortLink } from "../jobs/jobs-tab.tsx";
import { useJobs } from "../jobs/use-jobs.ts";

const SCRIPTS = ["dev", "start", "serve", "preview"];
const MAX_MANIFEST_BYTES = 2 ** 20;

/** Runs the draft's dev server as a job, and links its ports. */
export function TryIt({ conversation }: { conversation: Conversation }): ReactNode {
  const { value: jobs = [] } = useJobs(conversation.id);
  const online = useOnline();
  const running = jobs.filter(({ status }) => online && status === "running");
  const shown = running.length > 0 ? running : jobs.slice(-1);

  const summary = (
    <>
      <Play className="size-3.5" />
      <span className="shrink-0 font-medium">{t("drafts.try.title")}</span>
      <span className="truncate text-faint">
        {running.length > 0 ? t("panel.jobs.count", { count: running.length }) : t("drafts.try.text")}
      </span>
    </>
  );
  const links = (
    <div className="sm:pl-5.5">
      {running.flatMap(({ ports }) => ports.map((port) => <PortLink key={port.port} {...port} />))}
    </div>
  );

  return (
    <Fold id={`try ${conversation.id}`} summary={summary} glimpse={links}>
      <div className="space-y-2">
        <Starter conversation={conversation} last={running.length > 0 ? "" : jobs.at(-1)?.command} />
        {shown.map((job) => (
          <JobCard key={`${job.id}/${job.startedAt}`} conversationId={conversation.id} job={job} />
        ))}
      </div>
    </Fold>
  );
}

function Starter({
  conversation: { id: conversationId, status },
  last,
}: {
  conversation: Conversation;
  last?: string;
}): ReactNode {
  const { value: usual } = useLoaded(useCallback(() => findServerScript(conversationId), [conversationId]));
  const [typed, setTyped] = useState<string>();
  const command = typed ?? last ?? usual ?? "";
  const action = useAction();
  const disabled = !useOnline() || action.busy || status === "running" || !command.trim();

  function start(event: SubmitEvent): void {
    event.preventDefault();
    void action.run(async () => {
      await call("runShell", { params: { conversationId }, body: { command, background: true } });
      setTyped(undefined);
    });
  }

  return (
    <>
      <form onSubmit={start} className="flex gap-2">
        <input
          aria-label={t("drafts.try.command")}
          placeholder={t("drafts.try.command")}
          className="input font-mono"
          spellCheck={false}
          autoCapitalize="off"
          value={command}
          onChange={({ target }) => setTyped(target.value)}
        />
        <Button type="submit" disabled={disabled}>
          {t("drafts.try.start")}
        </Button>
      </form>
      <FailureNotice failure={action.failure} />
    </>
  );
}

/** Rejects where there is no package.json that can be read, and then nothing is suggested. */
async function findServerScript(conversationId: ConversationId): Promise<string | undefined> {
  const query = { path: "package.json", limit: MAX_MANIFEST_BYTES };
  const { scripts, packageManager } = await (
    await request("getFileBytes", { params: { conversationId }, query })
  ).json();
  const script = SCRIPTS.find((name) => scripts?.[name]);
  return script && `${/^(pnpm|yarn|bun)@/.exec(packageManager)?.[1] ?? "npm"} run ${script}`;
}
