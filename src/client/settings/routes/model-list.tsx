import { type ReactNode, useState } from "react";
import type { FoundModel, ModelSearch } from "../../../protocol/models.ts";
import type { ModelConfig } from "../../../protocol/route-config.ts";
import { Button, Spinner } from "../../controls/button.tsx";
import { Refusal } from "../../controls/form.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { Heading } from "../parts.tsx";
import { ModelRow } from "./model-row.tsx";

const SHOWN = 50;
const FILTER_FROM = 8;

/** The models that are ticked, and what the person has said about others. */
export interface ModelChoice {
  models: ModelConfig[];
  modelDetails: ModelConfig[];
}

interface ModelListProps {
  search: ModelSearch;
  /** With a catalogue, choosing no model offers all of them. */
  hasCatalogue: boolean;
  /** What is known before anything is asked. */
  initial?: FoundModel[];
  choice: ModelChoice;
  onChange(choice: ModelChoice): void;
}

export function ModelList({ search, hasCatalogue, initial = [], choice, onChange }: ModelListProps): ReactNode {
  const [learnt, setLearnt] = useState(initial);
  const [noneFound, setNoneFound] = useState(false);
  const [filter, setFilter] = useState("");
  const [typed, setTyped] = useState("");
  const finding = useAction();

  const { models: chosen, modelDetails } = choice;
  // A save can change a price.
  const saved = new Map(initial.map(({ id, cost, costRisesAbove }) => [id, { cost, costRisesAbove }]));
  const current = learnt.map((model) => ({ ...model, ...saved.get(model.id) }));
  const known = withUnknown<FoundModel>(current, [
    ...initial,
    ...[...chosen, ...modelDetails].map(({ id }) => ({ id })),
  ]);
  const findDetails = (id: string): ModelConfig =>
    [...chosen, ...modelDetails].find((model) => model.id === id) ?? { id };
  const findChosen = (id: string): ModelConfig | undefined => chosen.find((model) => model.id === id);
  const matching = known.filter(({ id, name }) =>
    `${id} ${name ?? ""}`.toLowerCase().includes(filter.trim().toLowerCase()),
  );

  function learn(models: FoundModel[]): void {
    setLearnt((before) => [...new Map([...before, ...models].map((model) => [model.id, model])).values()]);
  }

  function tick(models: FoundModel[], ticked: boolean): void {
    const ids = new Set(models.map(({ id }) => id));
    const added = models.filter(({ id }) => !findChosen(id)).map(({ id }) => findDetails(id));
    const others = (list: ModelConfig[]): ModelConfig[] => list.filter(({ id }) => !ids.has(id));
    const dropped = chosen.filter(({ id }) => ids.has(id));
    onChange(
      ticked
        ? { models: [...chosen, ...added], modelDetails: others(modelDetails) }
        : { models: others(chosen), modelDetails: [...modelDetails, ...dropped] },
    );
  }

  function describe(changed: ModelConfig): void {
    const put = (list: ModelConfig[]): ModelConfig[] =>
      withUnknown(list, [changed]).map((other) => (other.id === changed.id ? changed : other));
    onChange(
      findChosen(changed.id)
        ? { models: put(chosen), modelDetails }
        : { models: chosen, modelDetails: put(modelDetails) },
    );
  }

  async function find(): Promise<void> {
    const found = await call("discoverModels", { body: search });
    setNoneFound(found.length === 0);
    learn(found);
    if (chosen.length === 0 && !hasCatalogue) tick(found, true);
  }

  function addTyped(): void {
    const id = typed.trim();
    if (!id) return;
    if (!known.some((model) => model.id === id)) setLearnt([{ id }, ...known]);
    tick([{ id }], true);
    setTyped("");
  }

  function summarise(): string {
    if (noneFound) return t("routes.list.noneFound");
    if (chosen.length > 0) return t("routes.list.picked", { picked: chosen.length, count: known.length });
    return t(known.length > 0 ? "routes.list.whole" : "routes.list.all");
  }

  return (
    <div className="space-y-3">
      <div className="flex items-center justify-between gap-3">
        <Heading title={t("routes.modelList")} hint={summarise()} />
        <Button disabled={finding.busy || search.baseUrl === ""} onClick={() => finding.run(find)}>
          {finding.busy && <Spinner />}
          {t("routes.discover")}
        </Button>
      </div>
      <Refusal failure={finding.failure} />

      {known.length >= FILTER_FROM && (
        <div className="flex items-center gap-1">
          <input
            type="search"
            className="input mr-1 min-w-0 flex-1"
            aria-label={t("routes.list.filter")}
            placeholder={t("routes.list.filter")}
            value={filter}
            onChange={(event) => setFilter(event.target.value)}
          />
          <Button tone="quiet" shape="chip" className="shrink-0" onClick={() => tick(matching, true)}>
            {t("routes.list.tickAll")}
          </Button>
          <Button tone="quiet" shape="chip" className="shrink-0" onClick={() => tick(matching, false)}>
            {t("routes.list.tickNone")}
          </Button>
        </div>
      )}
      {matching.length > 0 && (
        <ul aria-label={t("routes.modelList")} className="max-h-96 divide-y overflow-y-auto rounded-lg border">
          {matching.slice(0, SHOWN).map((model) => (
            <ModelRow
              key={model.id}
              known={model}
              details={findDetails(model.id)}
              ticked={Boolean(findChosen(model.id))}
              onTick={(ticked) => tick([model], ticked)}
              onChange={describe}
            />
          ))}
          {matching.length > SHOWN && (
            <li className="px-3 py-2 text-faint text-xs">
              {t("routes.list.more", { count: matching.length - SHOWN })}
            </li>
          )}
        </ul>
      )}

      <div className="flex gap-3">
        <input
          className="input min-w-0 flex-1"
          aria-label={t("routes.list.byName")}
          placeholder={t("routes.list.byName")}
          spellCheck={false}
          value={typed}
          onChange={(event) => setTyped(event.target.value)}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.nativeEvent.isComposing) return;
            event.preventDefault();
            addTyped();
          }}
        />
        <Button disabled={!typed.trim()} onClick={addTyped}>
          {t("routes.list.add")}
        </Button>
      </div>
    </div>
  );
}

function withUnknown<Model extends { id: string }>(known: Model[], more: Model[]): Model[] {
  return [...Map.groupBy([...known, ...more], ({ id }) => id).values()].map(([first]) => first as Model);
}
