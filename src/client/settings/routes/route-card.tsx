import { type ReactNode, useState } from "react";
import type { FoundModel, ModelInfo, Patience, RouteInfo } from "../../../protocol/models.ts";
import type { Use } from "../../../protocol/uses.ts";
import { Button } from "../../controls/button.tsx";
import { CardToggle } from "../../controls/card-toggle.tsx";
import { Form, filledLines, LinesField, More, SaveRow, TextField } from "../../controls/form.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Switch } from "../../controls/switch.tsx";
import { call } from "../../state/connection/api.ts";
import { useEdit } from "../../state/edits.ts";
import { isUsable, refreshStatus } from "../../state/host.ts";
import { isKept } from "../../state/kept.ts";
import { t } from "../../text/translate.ts";
import { useWords } from "../../text/words.ts";
import { removing, switchingOff, useConfirming } from "../confirming.tsx";
import { Accounts } from "./accounts.tsx";
import { ConnectionTester } from "./connection-test.tsx";
import { type ModelChoice, ModelList } from "./model-list.tsx";
import { PatienceFields } from "./patience.tsx";

export function RouteCard({ route }: { route: RouteInfo }): ReactNode {
  const word = useWords();
  const [open, setOpen] = useState(isKept(`route.${route.id}`));
  const change = useConfirming();
  const { id, name, enabled, accounts } = route;
  const params = { routeId: id };

  const affects = ({ model }: Use): boolean => model?.startsWith(`${id}/`) ?? false;

  function switchTo(on: boolean): Promise<void> {
    const work = (): Promise<unknown> => call("saveRoute", { params, body: { enabled: on } });
    return on ? change.run(work) : change.ask({ ...switchingOff(name), affects, work });
  }

  function remove(): Promise<void> {
    return change.ask({
      ...removing(name, t("routes.removeText")),
      affects,
      work: () => call("removeRoute", { params }),
    });
  }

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
        <Switch label={t("routes.turnOn", { name })} on={enabled} onChange={switchTo} />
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
              <Button tone="quiet" className="ml-auto" onClick={remove}>
                {t("routes.remove")}
              </Button>
            )}
          </ConnectionTester>
          <Accounts route={route} />
          <RouteForm route={route} />
        </div>
      )}
      {change.dialog}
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

type Editable = ModelChoice & { baseUrl: string; patience: Patience; compat: string[] };

/** From lines such as `supportsStore: false`. The host knows the names and their values. */
function readCompat(lines: string[]): RouteInfo["compat"] {
  const entries = filledLines(lines).map((line) => {
    const [name, value = ""] = line.replace(/[",]/g, "").split(/\s*:\s*(.*)/);
    return [name, value === "true" || value === "false" ? value === "true" : value];
  });
  return Object.fromEntries(entries);
}

function RouteForm({ route }: { route: RouteInfo }): ReactNode {
  const { id, chosenModels = [], modelDetails = [], patience = {} } = route;
  const compat = Object.entries(route.compat ?? {}).map(([name, value]) => `${name}: ${value}`);
  const stored: Editable = { baseUrl: route.baseUrl, models: chosenModels, modelDetails, patience, compat };
  const edit = useEdit(`route.${id}`, stored, {
    save(draft, base) {
      const baseUrl = draft.baseUrl === base.baseUrl ? undefined : draft.baseUrl;
      const body = {
        ...draft,
        baseUrl,
        compat: readCompat(draft.compat),
        base: { ...base, compat: readCompat(base.compat) },
      };
      return call("saveRoute", { params: { routeId: id }, body });
    },
    refresh: refreshStatus,
  });
  const { base, draft, change } = edit;
  const confirming = useConfirming();

  function isDropped({ by, model }: Use): boolean {
    const offered = route.models.find(({ ref }) => ref === model);
    // At the first pick from a whole catalogue, the host keeps the models that config.json names.
    if (!offered || draft.models.length === 0 || (base.models.length === 0 && by !== "schedule")) return false;
    return !draft.models.some((ticked) => ticked.id === offered.id);
  }

  function save(): Promise<void> {
    const question = { title: t("uses.dropTitle"), label: t("uses.drop"), onlyIfUsed: true };
    return confirming.ask({ ...question, affects: isDropped, work: edit.save });
  }

  return (
    <Form
      aria-label={t("routes.connection")}
      failure={edit.failure ?? confirming.failure}
      onSubmit={save}
      className="space-y-4"
    >
      <TextField
        name="baseUrl"
        label={t("routes.address")}
        inputMode="url"
        required={route.kind !== "hosted"}
        value={draft.baseUrl}
        onChange={(baseUrl) => change({ baseUrl })}
      />
      <ModelList
        search={{ routeId: id, baseUrl: route.kind === "hosted" ? undefined : draft.baseUrl }}
        hasCatalogue={route.kind !== "server"}
        initial={route.models.map(toFound)}
        choice={draft}
        onChange={change}
      />
      <PatienceFields
        value={draft.patience}
        usual={route.usualPatience}
        onChange={(patience) => change({ patience })}
      />
      <More title={t("moreSettings.compat.title")}>
        <LinesField
          name="compat"
          label={t("moreSettings.compat.label")}
          hint={t("moreSettings.compat.hint")}
          placeholder="supportsFinishReason: false"
          value={draft.compat}
          onChange={(compat) => change({ compat })}
        />
      </More>
      <SaveRow edit={edit} label={t("routes.saveChanges")} savedText={t("routes.changesSaved")} />
      {confirming.dialog}
    </Form>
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
