import { type ReactNode, type SubmitEvent, useState } from "react";
import type { FoundModel, ModelInfo, RouteInfo } from "../../../protocol/models.ts";
import { Button, Spinner } from "../../controls/button.tsx";
import { CardToggle } from "../../controls/card-toggle.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Switch } from "../../controls/switch.tsx";
import { call } from "../../state/connection/api.ts";
import { isUsable, refreshStatus } from "../../state/host.ts";
import { t } from "../../text/translate.ts";
import { useWords } from "../../text/words.ts";
import { Accounts } from "./accounts.tsx";
import { ConnectionTester } from "./connection-test.tsx";
import { type ModelChoice, ModelList } from "./model-list.tsx";
import { ConfirmRemoval, TextField, useChange } from "./parts.tsx";

export function RouteCard({ route }: { route: RouteInfo }): ReactNode {
  const word = useWords();
  const [open, setOpen] = useState(false);
  const [removing, setRemoving] = useState(false);
  const change = useChange();
  const { id, name, enabled, accounts } = route;
  const params = { routeId: id };

  const held = accounts.filter(({ hold }) => hold).length;
  const facts = [
    t("routes.models", { count: route.models.length }),
    accounts.length > 1 && t("routes.accounts.count", { count: accounts.length }),
    held > 0 && t("routes.accounts.onHold", { count: held }),
    route.baseUrl,
  ];

  return (
    <li aria-label={name}>
      <div className="flex items-center gap-3 pr-4">
        <CardToggle name={name} facts={facts} open={open} onChange={setOpen}>
          <Badge route={route} />
        </CardToggle>
        <Switch
          label={t("routes.turnOn", { name })}
          on={enabled}
          onChange={(on) => change.run(() => call("saveRoute", { params, body: { enabled: on } }))}
        />
      </div>
      <div className="space-y-2 px-4 pb-3 empty:hidden">
        {enabled && !route.loading && route.problem && (
          <p className="text-danger text-xs wrap-anywhere">{word(route, "problem")}</p>
        )}
        <FailureNotice failure={change.failure} />
      </div>

      {open && (
        <div className="divide-y border-t px-4 *:py-4">
          <ConnectionTester routeId={id}>
            {route.configured && (
              <Button tone="quiet" className="ml-auto" onClick={() => setRemoving(true)}>
                {t("routes.remove")}
              </Button>
            )}
          </ConnectionTester>
          <Accounts route={route} />
          <RouteForm route={route} />
        </div>
      )}
      {removing && (
        <ConfirmRemoval
          name={name}
          text={t("routes.removeText")}
          remove={() => call("removeRoute", { params })}
          onClose={() => setRemoving(false)}
        />
      )}
    </li>
  );
}

function Badge({ route }: { route: RouteInfo }): ReactNode {
  const usable = isUsable(route);
  const whyNot = route.loading ? "loading" : "unusable";
  const state = usable ? "ready" : whyNot;

  return (
    <span
      className={`shrink-0 rounded-full px-2 py-0.5 text-xs ${usable ? "bg-accent-soft text-accent" : "bg-hover text-muted"}`}
    >
      {t(`routes.${route.enabled ? state : "disabled"}`)}
    </span>
  );
}

type Editable = ModelChoice & { baseUrl: string };

function RouteForm({ route }: { route: RouteInfo }): ReactNode {
  const [edit, setEdit] = useState<{ base: Editable; draft: Editable }>();
  const [saved, setSaved] = useState(false);
  const change = useChange();

  const stored = { baseUrl: route.baseUrl, models: route.chosenModels ?? [], modelDetails: route.modelDetails ?? [] };
  const { base, draft } = edit ?? { base: stored, draft: stored };
  const { baseUrl } = draft;
  const set = (part: Partial<Editable>): void => setEdit({ base, draft: { ...draft, ...part } });

  function save(event: SubmitEvent): void {
    event.preventDefault();
    void change.run(async () => {
      const body = { ...draft, baseUrl: baseUrl === base.baseUrl ? undefined : baseUrl, base };
      await call("saveRoute", { params: { routeId: route.id }, body });
      await refreshStatus();
      setEdit(undefined);
      setSaved(true);
    });
  }

  return (
    <form aria-label={t("routes.connection")} onSubmit={save} className="space-y-4">
      <TextField
        label={t("routes.address")}
        inputMode="url"
        required={route.kind !== "hosted"}
        value={baseUrl}
        onChange={(baseUrl) => set({ baseUrl })}
      />
      <ModelList
        search={{ routeId: route.id, baseUrl: route.kind === "hosted" ? undefined : baseUrl }}
        hasCatalogue={route.kind !== "server"}
        initial={route.models.map(toFound)}
        choice={draft}
        onChange={set}
      />
      <FailureNotice failure={change.failure} />
      <div className="flex items-center justify-end gap-3">
        {change.busy && <Spinner />}
        <span role="status" className="text-accent text-sm">
          {saved && !edit && !change.busy && t("routes.changesSaved")}
        </span>
        <Button type="submit" tone="primary" disabled={change.busy || !edit}>
          {t("routes.saveChanges")}
        </Button>
      </div>
    </form>
  );
}

function toFound(model: ModelInfo): FoundModel {
  const { id, name, credits, contextWindow, cost, costRisesAbove, images, thinking } = model;
  return {
    id,
    name,
    credits,
    contextWindow,
    cost,
    costRisesAbove,
    reasoning: thinking,
    input: images ? ["text", "image"] : ["text"],
  };
}
