import { Brain, Image, SlidersHorizontal } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { FoundModel } from "../../../protocol/models.ts";
import { completeCost, formatPrice } from "../../../protocol/prices.ts";
import type { Cost, ModelConfig } from "../../../protocol/route-config.ts";
import { showModel } from "../../composer/route-names.ts";
import { IconButton } from "../../controls/button.tsx";
import { Checkbox } from "../../controls/fields.tsx";
import { NumberField, TextField } from "../../controls/form.tsx";
import { formatCount } from "../../text/format.ts";
import { language, t } from "../../text/translate.ts";

const PRICES = ["input", "output", "cacheRead", "cacheWrite"] as const;

const SIZES = [
  ["contextWindow", "routes.list.context"],
  ["maxTokens", "patience.maxTokens"],
] as const;

type TypedPrices = Partial<Record<keyof Cost, string>>;

interface ModelRowProps {
  /** What the server or the catalogue says. */
  known: FoundModel;
  /** What the person says of it. */
  details: ModelConfig;
  ticked: boolean;
  onTick(ticked: boolean): void;
  onChange(model: ModelConfig): void;
}

export function ModelRow({ known, details, ticked, onTick, onChange }: ModelRowProps): ReactNode {
  const [open, setOpen] = useState(false);
  const model = { ...known, ...details };
  const { cost = known.cost, contextWindow = known.contextWindow } = model;

  return (
    <li className="px-3 text-sm">
      <div className="flex items-center gap-2">
        <label title={model.id} className="flex min-w-0 flex-1 items-center gap-2.5 py-2.5">
          <input
            type="checkbox"
            className="size-4 shrink-0 accent-accent"
            checked={ticked}
            onChange={(event) => onTick(event.target.checked)}
          />
          <span className="truncate">{showModel(model)}</span>
        </label>
        <span className="flex items-center gap-2 text-faint text-xs tabular-nums">
          {model.reasoning && <Brain aria-label={t("routes.model.thinking")} className="size-3.5" />}
          {model.input?.includes("image") && <Image aria-label={t("routes.model.images")} className="size-3.5" />}
          {cost && (
            <span className="max-sm:hidden">
              {t("routes.list.price", {
                input: formatPrice(cost.input, language),
                output: formatPrice(cost.output, language),
              })}
            </span>
          )}
          {contextWindow && <span title={t("routes.model.context")}>{formatCount(contextWindow)}</span>}
        </span>
        <IconButton
          label={t("routes.list.details", { name: model.id })}
          aria-expanded={open}
          onClick={() => setOpen(!open)}
        >
          <SlidersHorizontal />
        </IconButton>
      </div>
      {open && <Details known={known} details={details} onChange={onChange} />}
    </li>
  );
}

function Details({ known, details, onChange }: Omit<ModelRowProps, "ticked" | "onTick">): ReactNode {
  // Kept here, since a price that is half typed is no price.
  const [prices, setPrices] = useState<TypedPrices>(() =>
    Object.fromEntries(PRICES.map((kind) => [kind, String(details.cost?.[kind] ?? "")])),
  );
  const { input, reasoning } = { ...known, ...details };
  const hasPrice = PRICES.some((kind) => prices[kind]);
  const charged = details.cost ? completeCost(details.cost, known.cost) : known.cost;

  function changePrice(kind: keyof Cost, text: string): void {
    const next = { ...prices, [kind]: text };
    const cost = Object.fromEntries(PRICES.filter((one) => next[one]).map((one) => [one, Number(next[one])]));
    setPrices(next);
    onChange({ ...details, cost: next.input && next.output ? (cost as Cost) : undefined });
  }

  return (
    <div className="space-y-3 pb-3 sm:pl-6.5">
      <div className="grid gap-3 sm:grid-cols-2">
        {PRICES.map((kind) => (
          <TextField
            key={kind}
            label={t(`routes.list.${kind}Price`)}
            type="number"
            min={0}
            step="any"
            required={hasPrice && (kind === "input" || kind === "output")}
            placeholder={String(charged?.[kind] ?? "")}
            value={prices[kind]}
            onChange={(text) => changePrice(kind, text)}
          />
        ))}
        {SIZES.map(([key, label]) => (
          <NumberField
            key={key}
            label={t(label)}
            min={1}
            step={1}
            placeholder={String(known[key] ?? "")}
            value={details[key]}
            onChange={(tokens) => onChange({ ...details, [key]: tokens })}
          />
        ))}
      </div>
      {known.costRisesAbove && !details.cost && (
        <p className="text-faint text-xs">
          {t("routes.list.priceRises", { tokens: known.costRisesAbove.toLocaleString(language) })}
        </p>
      )}
      <div className="flex gap-5">
        <Checkbox
          label={t("routes.model.images")}
          checked={input?.includes("image") ?? false}
          onChange={(on) => onChange({ ...details, input: on ? ["text", "image"] : ["text"] })}
        />
        <Checkbox
          label={t("routes.model.thinking")}
          checked={reasoning ?? false}
          onChange={(on) => onChange({ ...details, reasoning: on })}
        />
      </div>
    </div>
  );
}
