import { PanelRight, SquareTerminal } from "lucide-react";
import type { ReactNode } from "react";
import { Button, IconButton } from "../controls/button.tsx";
import { useOnline } from "../state/host.ts";
import { showPanel, type TabProps, usePanel } from "../state/panel.ts";
import { hasTeam } from "../state/team.ts";
import { t } from "../text/translate.ts";
import { isOwnDraft } from "../views/draft-marks.tsx";
import { useJobs } from "./jobs/use-jobs.ts";
import { TeamButton } from "./team/lazy.tsx";

/** For a conversation's header. Jobs outlive their turn, so their number stays in sight. */
export function PanelButtons({ conversation }: TabProps): ReactNode {
  const open = usePanel() !== null;
  const online = useOnline();
  const count = useJobs(conversation.id).value?.filter(({ status }) => status === "running").length ?? 0;

  return (
    <>
      {hasTeam(conversation) && <TeamButton conversation={conversation} />}
      {online && count > 0 && (
        <Button data-crowds tone="quiet" shape="chip" className="shrink-0" onClick={() => showPanel("jobs")}>
          <span className="size-1.5 rounded-full bg-accent max-sm:hidden" />
          <SquareTerminal className="text-accent sm:hidden" />
          <span className="max-sm:sr-only">{t("panel.jobs.count", { count })}</span>
        </Button>
      )}
      <IconButton
        label={t("panel.toggle")}
        aria-pressed={open}
        onClick={() => showPanel(open ? null : isOwnDraft(conversation) ? "draft" : "changes")}
      >
        <PanelRight />
      </IconButton>
    </>
  );
}
