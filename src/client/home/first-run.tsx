import { Compass, KeyRound } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import { navigate } from "wouter/use-browser-location";
import { Button, Spinner } from "../controls/button.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { call } from "../state/connection/api.ts";
import { useHost } from "../state/host.ts";
import { conversationPath } from "../state/navigation.ts";
import { useAction } from "../state/requests.ts";
import { language, t } from "../text/translate.ts";

const CARD =
  "flex flex-col gap-1 rounded-2xl border bg-surface p-5 text-left shadow-card transition-colors hover:border-accent";

/** What the home page offers while no route is usable. */
export function FirstRun(): ReactNode {
  const tour = useAction();

  return (
    <div className="space-y-3">
      <div className="grid gap-3 sm:grid-cols-2">
        <Link href="/settings/providers" className={CARD}>
          <KeyRound className="mb-2 size-5 text-accent" />
          <span className="font-medium">{t("home.setUp")}</span>
          <span className="text-muted text-sm">{t("home.setUpText")}</span>
        </Link>
        <button type="button" className={CARD} disabled={tour.busy} onClick={() => tour.run(startTour)}>
          <Compass className="mb-2 size-5 text-accent" />
          <span className="flex items-center gap-2 font-medium">
            {t("home.tour")}
            {tour.busy && <Spinner />}
          </span>
          <span className="text-muted text-sm">{t("home.tourText")}</span>
        </button>
      </div>
      <FailureNotice failure={tour.failure} />
    </div>
  );
}

/** For a newcomer who came with a key. */
export function TourLink(): ReactNode {
  const isNew = useHost(({ conversations }) => conversations?.length === 0);
  const tour = useAction();

  return (
    <div className={`mt-5 flex flex-col items-center gap-2 ${isNew ? "" : "invisible"}`}>
      <Button tone="quiet" shape="chip" disabled={tour.busy} onClick={() => tour.run(startTour)}>
        <Compass />
        {t("home.tourLink")}
      </Button>
      <FailureNotice failure={tour.failure} />
    </div>
  );
}

async function startTour(): Promise<void> {
  navigate(conversationPath(await call("startTour", { query: { language } })));
}
