import { CircleCheck, Plus, TriangleAlert } from "lucide-react";
import { type ReactNode, useEffect, useState } from "react";
import { Link } from "wouter";
import type { Status } from "../../protocol/api.ts";
import type { ProviderInfo, RouteInfo } from "../../protocol/models.ts";
import { Button, buttonClass } from "../controls/button.tsx";
import { Segments } from "../controls/fields.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { Loading } from "../controls/placeholders.tsx";
import { call } from "../state/connection/api.ts";
import { isUsable, refreshStatus } from "../state/host.ts";
import { useKept } from "../state/kept.ts";
import { useLoaded } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { AddForm } from "./routes/add-form.tsx";
import { ConnectionTester } from "./routes/connection-test.tsx";
import { Defaults } from "./routes/defaults.tsx";
import { RouteCard } from "./routes/route-card.tsx";

const KINDS: ProviderInfo["kind"][] = ["hosted", "server"];

export function Providers({ status }: { status: Status }): ReactNode {
  const { routes } = status;
  const [savedId, setSavedId] = useState<string>();
  const saved = routes.find(({ id }) => id === savedId);

  // Holds come and go with the requests of conversations.
  useEffect(() => void refreshStatus(), []);

  return (
    <>
      <ul className="divide-y rounded-xl border bg-surface">
        {routes.map((route) => (
          <RouteCard key={route.id} route={route} />
        ))}
        {routes.length === 0 && <li className="px-4 py-3 text-faint text-sm">{t("routes.none")}</li>}
      </ul>
      {saved ? (
        <Saved route={saved} onAnother={() => setSavedId(undefined)} />
      ) : (
        <AddRoute routes={routes} onSaved={({ id }) => setSavedId(id)} />
      )}
      {routes.length > 0 && <Defaults status={status} />}
    </>
  );
}

function AddRoute({ routes, onSaved }: { routes: RouteInfo[]; onSaved(route: RouteInfo): void }): ReactNode {
  const { value: providers, failure } = useLoaded(listProviders);
  const [kind = "hosted", setKind] = useKept<ProviderInfo["kind"]>("newRouteKind");

  return (
    <section aria-label={t("routes.add")} className="space-y-4 rounded-xl border bg-surface p-4">
      <div className="flex flex-wrap items-center justify-between gap-3">
        <h3 className="font-medium">{t("routes.add")}</h3>
        <Segments<ProviderInfo["kind"]>
          label={t("routes.kind")}
          value={kind}
          options={KINDS.map((value) => ({ value, label: t(`routes.${value}`) }))}
          onChange={setKind}
        />
      </div>
      <FailureNotice failure={failure} />
      {!providers && !failure && <Loading />}
      {providers && (
        <AddForm
          key={kind}
          providers={providers.filter((each) => each.kind === kind)}
          routes={routes}
          onSaved={onSaved}
        />
      )}
    </section>
  );
}

/** Takes the form's place, so that nobody has to wonder whether it was saved. */
function Saved({ route, onAnother }: { route: RouteInfo; onAnother(): void }): ReactNode {
  const usable = isUsable(route);

  return (
    <div className="space-y-3 rounded-xl border border-accent bg-surface p-4">
      <p ref={focus} tabIndex={-1} role="status" className="flex items-center gap-2 font-medium outline-none">
        {usable ? <CircleCheck className="text-accent" /> : <TriangleAlert className="text-warning" />}
        {t(usable ? "routes.saved" : "routes.savedUnusable", { name: route.name, count: route.models.length })}
      </p>
      <ConnectionTester routeId={route.id}>
        <Button onClick={onAnother}>
          <Plus />
          {t("routes.addAnother")}
        </Button>
        {usable && (
          <Link href="/" className={`${buttonClass({ tone: "primary" })} sm:ml-auto`}>
            {t("common.goHome")}
          </Link>
        )}
      </ConnectionTester>
    </div>
  );
}

function focus(element: HTMLElement | null): void {
  element?.focus();
}

function listProviders(): Promise<ProviderInfo[]> {
  return call("listProviders");
}
