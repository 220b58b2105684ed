import { CircleCheck } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";
import type { Status } from "../../protocol/api.ts";
import type { ProviderInfo, RouteInfo, RouteInput } from "../../protocol/models.ts";
import { call } from "../connection/api.ts";
import { buttonClass } from "../controls/button.tsx";
import { Segments } from "../controls/fields.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { Loading } from "../controls/placeholders.tsx";
import { isUsable, refreshStatus } from "../state/host.ts";
import { useLoaded } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { HostedForm, ServerForm } from "./provider-forms.tsx";

const KINDS: ProviderInfo["kind"][] = ["hosted", "server"];

export function Providers({ status: { routes } }: { status: Status }): ReactNode {
  const { value: providers, failure } = useLoaded(listProviders);
  const [kind, setKind] = useState<ProviderInfo["kind"]>("hosted");
  const [saved, setSaved] = useState<RouteInfo>();
  const Form = kind === "hosted" ? HostedForm : ServerForm;

  async function save(routeId: string, body: RouteInput): Promise<void> {
    setSaved(undefined);
    const route = await call("saveRoute", { params: { routeId }, body });
    await refreshStatus();
    setSaved(route);
  }

  return (
    <>
      <ul className="divide-y rounded-xl border bg-surface">
        {routes.map((route) => (
          <RouteRow key={route.id} route={route} />
        ))}
        {routes.length === 0 && <li className="px-4 py-3 text-faint text-sm">{t("routes.none")}</li>}
      </ul>

      <div className="space-y-4 rounded-xl border bg-surface p-4">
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
        {providers && <Form providers={providers.filter((each) => each.kind === kind)} routes={routes} onSave={save} />}

        {saved && (
          <div role="status" className="flex items-center gap-2 rounded-xl bg-accent-soft py-2 pr-2 pl-3.5 text-sm">
            <CircleCheck className="text-accent" />
            <span className="flex-1">{t("routes.saved", { name: saved.name })}</span>
            <Link href="/" className={buttonClass()}>
              {t("common.goHome")}
            </Link>
          </div>
        )}
      </div>
    </>
  );
}

function RouteRow({ route }: { route: RouteInfo }): ReactNode {
  const usable = isUsable(route);
  const models = t("routes.models", { count: route.models.length });
  const whyNot = route.enabled ? "unusable" : "disabled";

  return (
    <li className="flex items-center gap-3 px-4 py-3">
      <div className="min-w-0 flex-1">
        <p className="font-medium text-sm">{route.name}</p>
        <p className="truncate text-faint text-xs">{[models, route.baseUrl].filter(Boolean).join(" · ")}</p>
        {route.problem && <p className="mt-1 text-danger text-xs">{route.problem}</p>}
      </div>
      <span
        className={`rounded-full px-2 py-0.5 text-xs ${usable ? "bg-accent-soft text-accent" : "bg-hover text-muted"}`}
      >
        {t(`routes.${usable ? "ready" : whyNot}`)}
      </span>
    </li>
  );
}

function listProviders(): Promise<ProviderInfo[]> {
  return call("listProviders");
}
