import { Brain, Image, SlidersHorizontal } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { FoundModel } from "../../../protocol/models.ts";
import type { ModelConfig } from "../../../protocol/route-config.ts";
import { IconButton } from "../../controls/button.tsx";
import { Checkbox } from "../../controls/fields.tsx";
import { formatCount } from "../../text/format.ts";
import { language, t } from "../../text/translate.ts";
import { showModel } from "./names.ts";
import { TextField } from "./parts.tsx";

const dollars = new Intl.NumberFormat(language, { style: "currency", currency: "USD", maximumSignificantDigits: 3 });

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
  const { cost, contextWindow } = model;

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
              {t("routes.list.price", { input: dollars.format(cost.input), output: dollars.format(cost.output) })}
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
  // Kept here, since a price that is half typed is no price, and the cache's prices would go with it.
  const [saved] = useState(details.cost);
  const [prices, setPrices] = useState({
    input: String(details.cost?.input ?? ""),
    output: String(details.cost?.output ?? ""),
  });
  const { input, reasoning } = { ...known, ...details };
  const hasPrice = prices.input !== "" || prices.output !== "";

  function changePrice(side: keyof typeof prices, text: string): void {
    const next = { ...prices, [side]: text };
    const isWhole = next.input !== "" && next.output !== "";
    setPrices(next);
    onChange({
      ...details,
      cost: isWhole ? { ...saved, input: Number(next.input), output: Number(next.output) } : undefined,
    });
  }

  return (
    <div className="space-y-3 pb-3 sm:pl-6.5">
      <div className="flex gap-3 max-sm:flex-col">
        <TextField
          label={t("routes.list.context")}
          type="number"
          min={1}
          placeholder={String(known.contextWindow ?? "")}
          value={details.contextWindow ?? ""}
          onChange={(text) => onChange({ ...details, contextWindow: Number(text) || undefined })}
        />
        {(["input", "output"] as const).map((side) => (
          <TextField
            key={side}
            label={t(`routes.list.${side}Price`)}
            type="number"
            min={0}
            step="any"
            required={hasPrice}
            placeholder={String(known.cost?.[side] ?? "")}
            value={prices[side]}
            onChange={(text) => changePrice(side, text)}
          />
        ))}
      </div>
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
