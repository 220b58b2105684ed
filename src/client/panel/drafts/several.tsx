import { Plus, X } from "lucide-react";
import type { ReactNode } from "react";
import type { AgentInfo, Status } from "../../../protocol/api.ts";
import type { Contender } from "../../../protocol/comparisons.ts";
import { isReady } from "../../composer/agents/agent-notes.tsx";
import { routesFor } from "../../composer/agents/offer.ts";
import { ModelPicker } from "../../composer/model-picker.tsx";
import { Button, IconButton } from "../../controls/button.tsx";
import { protocol } from "../../state/connection/protocol.ts";
import { isUsable } from "../../state/host.ts";
import { t } from "../../text/translate.ts";

interface SeveralProps {
  status: Status;
  /** The composer's own choice. */
  first: Contender;
  others: Contender[];
  onChange(others: Contender[]): void;
}

/** Under the composer while Draft is on: says what that means, and picks who else gets the same task. */
export function Several({ status, first, others, onChange }: SeveralProps): ReactNode {
  const agents = status.agents.filter((agent) => isReady(agent, status.routes));

  function choicesOf(agent: AgentInfo): Contender[] {
    if (agent.ownModels) return [{ agent: agent.id }];
    const models = routesFor(agent, status.routes)
      .filter(isUsable)
      .flatMap((route) => route.models);
    return models.map(({ ref }) => ({ agent: agent.id, model: ref }));
  }

  /** Of few, the next that is not in yet. Of a provider's hundreds, the next could be anything, at any price. */
  function add(): void {
    const taken = [first, ...others];
    const isNew = (one: Contender): boolean =>
      !taken.some(({ agent, model }) => agent === one.agent && model === one.model);
    const near = agents.filter(({ id }) => id === first.agent).flatMap(choicesOf);
    onChange([...others, (near.length <= protocol.maxContenders && near.find(isNew)) || first]);
  }

  function changeAgent(index: number, id: string): void {
    const choices = agents.filter((agent) => agent.id === id).flatMap(choicesOf);
    const same = choices.find(({ model }) => model === others[index]?.model);
    onChange(others.with(index, same ?? choices[0] ?? { agent: id }));
  }

  return (
    <section aria-label={t("compare.several")} className="mt-2 space-y-1.5 pr-2 pl-4">
      {others.map(({ agent: id, model }, index) => {
        const agent = status.agents.find((known) => known.id === id);
        const name = t("drafts.numbered", { place: index + 2 });
        return (
          // biome-ignore lint/suspicious/noArrayIndexKey: a contender is known by its place
          <fieldset key={index} aria-label={name} className="flex min-w-0 items-center gap-2">
            <span className="shrink-0 text-muted text-sm">{name}</span>
            {(agents.length > 1 || id !== agents[0]?.id) && (
              <select
                aria-label={t("home.agent")}
                className="input min-h-8 w-auto max-w-2/5 py-0 pointer-coarse:min-h-10"
                value={id}
                onChange={({ target }) => changeAgent(index, target.value)}
              >
                {!agents.some((ready) => ready.id === id) && <option value={id}>{agent?.name ?? id}</option>}
                {agents.map((option) => (
                  <option key={option.id} value={option.id}>
                    {option.name}
                  </option>
                ))}
              </select>
            )}
            {agent && !agent.ownModels && (
              <ModelPicker
                routes={routesFor(agent, status.routes)}
                label={t("routes.model.label")}
                value={model ?? ""}
                fallbackName={model}
                onChange={(picked) => onChange(others.with(index, { agent: id, model: picked }))}
              />
            )}
            <IconButton label={t("compare.remove", { name })} onClick={() => onChange(others.toSpliced(index, 1))}>
              <X />
            </IconButton>
          </fieldset>
        );
      })}
      <div className="flex items-center gap-3">
        <p className="flex-1 text-faint text-xs">
          {others.length > 0 ? t("compare.hint", { number: others.length + 1 }) : t("drafts.about")}
        </p>
        <Button
          tone="quiet"
          shape="chip"
          className="shrink-0"
          disabled={others.length + 1 >= protocol.maxContenders}
          onClick={add}
        >
          <Plus />
          {t(others.length > 0 ? "compare.add" : "compare.several")}
        </Button>
      </div>
    </section>
  );
}
