import type { ReactNode } from "react";
import type { Choice } from "../../../protocol/acp.ts";
import type { ConversationChange, Extra } from "../../../protocol/conversations.ts";
import { OWN_DEFAULT, OWN_ROUTE } from "../../../protocol/own-route.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";

interface OffersProps {
  /** Its name. */
  agent: string;
  extra: Extra;
  change(change: ConversationChange): void;
}

/** The modes and models that an ACP agent has of its own, where there is a choice. */
export function AgentOffers({ agent, extra: { offers, agentMode, model }, change }: OffersProps): ReactNode {
  const modes = offers?.modes ?? [];
  const models = model.id === OWN_ROUTE ? (offers?.models ?? []) : [];
  if (modes.length < 2 && models.length < 2) return null;

  return (
    <div className="flex shrink-0 flex-wrap gap-x-4 px-2 text-faint text-xs">
      {modes.length > 1 && (
        <Offer
          label={t("acp.mode", { agent })}
          choices={modes}
          value={agentMode}
          onChange={(agentMode) => change({ agentMode })}
        />
      )}
      {models.length > 1 && (
        <Offer
          label={t("acp.model", { agent })}
          choices={[{ id: OWN_DEFAULT, name: t("acp.defaultModel") }, ...models.filter(({ id }) => id !== OWN_DEFAULT)]}
          value={model.useModel}
          onChange={(id) => change({ model: `${OWN_ROUTE}/${id}` })}
        />
      )}
    </div>
  );
}

interface OfferProps {
  label: string;
  choices: Choice[];
  value: string | undefined;
  onChange(id: string): void;
}

function Offer({ label, choices, value, onChange }: OfferProps): ReactNode {
  return (
    <label className="flex min-w-0 items-center gap-1">
      <span className="shrink-0">{label}</span>
      <select
        value={value}
        onChange={(event) => onChange(event.target.value)}
        className="h-6 min-w-0 max-w-56 truncate rounded-md px-1 font-medium text-muted hover:bg-hover pointer-coarse:h-9"
      >
        {choices.map(({ id, name, description }) => (
          <option key={id} value={id} title={description} className="bg-surface">
            {defuse(name)}
          </option>
        ))}
      </select>
    </label>
  );
}
