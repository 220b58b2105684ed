import { Combobox } from "@base-ui/react/combobox";
import { Brain, Check, ChevronDown, Image, Search, Settings } from "lucide-react";
import { type ReactNode, useMemo, useState } from "react";
import { Link } from "wouter";
import type { ModelInfo, RouteInfo } from "../../protocol/models.ts";
import { Button, buttonClass } from "../controls/button.tsx";
import { isUsable } from "../state/host.ts";
import { formatCount } from "../text/format.ts";
import { t } from "../text/translate.ts";
import { showModel } from "./route-names.ts";

/** Keeps one provider's hundreds of models from burying the next provider. Search reaches them all. */
const SHOWN_PER_ROUTE = 40;

interface Group {
  route: RouteInfo;
  items: ModelInfo[];
  matches: number;
}

interface ModelPickerProps {
  routes: RouteInfo[];
  /** ROUTE/MODEL */
  value: string;
  /** Shown when `value` is not on offer. */
  fallbackName?: string;
  /** In settings: what the model is picked for. */
  label?: string;
  onChange(ref: string): void;
}

export function ModelPicker({ routes, value, fallbackName, label, onChange }: ModelPickerProps): ReactNode {
  const [query, setQuery] = useState("");
  const groups = useMemo(() => search(routes, query, value), [routes, query, value]);
  const selected = findModel(routes, value);
  const name = selected ? showModel(selected) : (fallbackName ?? t("routes.model.none"));

  return (
    <Combobox.Root<ModelInfo>
      items={groups}
      filter={null}
      autoHighlight
      value={selected ?? null}
      onValueChange={(model) => model && onChange(model.ref)}
      inputValue={query}
      onInputValueChange={setQuery}
      itemToStringLabel={(model) => model.name}
      isItemEqualToValue={(one, other) => one.ref === other.ref}
    >
      <Combobox.Trigger
        render={<Button tone={label ? "plain" : "quiet"} shape="chip" />}
        aria-label={`${label ?? t("routes.model.label")}: ${name}`}
      >
        <span className="truncate">{name}</span>
        <ChevronDown className="size-3" />
      </Combobox.Trigger>
      <Combobox.Portal>
        <Combobox.Positioner align="start" sideOffset={6}>
          <Combobox.Popup aria-label={t("routes.model.label")} className="popup w-96">
            <div className="flex items-center gap-2 border-b px-3.5">
              <Search className="text-faint" />
              <Combobox.Input
                aria-label={t("routes.model.search")}
                placeholder={t("routes.model.search")}
                className="h-10 w-full text-sm outline-none pointer-coarse:text-[16px]"
              />
            </div>
            <Combobox.Empty className="p-4 text-faint text-sm empty:p-0">
              {t(routes.some(isUsable) ? "routes.model.noMatch" : "routes.model.noneUsable")}
            </Combobox.Empty>
            <Combobox.List className="max-h-[min(20rem,calc(var(--available-height)-3rem))] overflow-y-auto p-1 empty:p-0">
              {(group: Group) => <RouteModels key={group.route.id} group={group} />}
            </Combobox.List>
            {!label && (
              <div className="border-t p-1">
                <Link href="/settings/providers" className={`${buttonClass({ tone: "quiet", shape: "chip" })} w-full`}>
                  <Settings />
                  {t("routes.model.setUp")}
                </Link>
              </div>
            )}
          </Combobox.Popup>
        </Combobox.Positioner>
      </Combobox.Portal>
    </Combobox.Root>
  );
}

export function findModel(routes: RouteInfo[], ref: string | null | undefined): ModelInfo | undefined {
  return routes
    .filter(isUsable)
    .flatMap(({ models }) => models)
    .find((model) => model.ref === ref);
}

function RouteModels({ group: { route, items, matches } }: { group: Group }): ReactNode {
  return (
    <Combobox.Group items={items}>
      <Combobox.GroupLabel className="px-2.5 pt-2 pb-1 font-medium text-faint text-xs">
        {route.name}
      </Combobox.GroupLabel>
      <Combobox.Collection>
        {(model: ModelInfo) => (
          <Combobox.Item key={model.ref} value={model} title={model.id} className="option">
            <span className="truncate">{showModel(model)}</span>
            <Combobox.ItemIndicator>
              <Check className="text-accent" />
            </Combobox.ItemIndicator>
            <span className="ml-auto flex items-center gap-1.5 text-faint text-xs tabular-nums">
              {model.thinking && <Brain aria-label={t("routes.model.thinking")} className="size-3.5" />}
              {model.images && <Image aria-label={t("routes.model.images")} className="size-3.5" />}
              <span title={t("routes.model.context")} className="min-w-12 shrink-0 whitespace-nowrap text-right">
                {model.contextWindow > 0 && formatCount(model.contextWindow)}
              </span>
            </span>
          </Combobox.Item>
        )}
      </Combobox.Collection>
      {matches > items.length && (
        <p className="px-2.5 py-1.5 text-faint text-xs">{t("routes.model.more", { count: matches })}</p>
      )}
    </Combobox.Group>
  );
}

function search(routes: RouteInfo[], query: string, selected: string): Group[] {
  const words = query.toLowerCase().split(/\s+/);

  return routes.filter(isUsable).flatMap((route) => {
    const found = route.models.filter(({ ref, name, credits = "" }) => {
      const text = `${route.name} ${ref} ${name} ${credits}`.toLowerCase();
      return words.every((word) => text.includes(word));
    });
    const items = found.filter(({ ref }, index) => index < SHOWN_PER_ROUTE || ref === selected);
    return items.length > 0 ? [{ route, items, matches: found.length }] : [];
  });
}
