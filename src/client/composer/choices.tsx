import { Menu } from "@base-ui/react/menu";
import { Brain, Check, Globe, GlobeLock } from "lucide-react";
import { memo, type ReactNode } from "react";
import type { AgentInfo } from "../../protocol/api.ts";
import type { ConversationChange, ThinkingLevel } from "../../protocol/conversations.ts";
import type { RouteInfo } from "../../protocol/models.ts";
import type { Mode } from "../../protocol/permission.ts";
import { Button } from "../controls/button.tsx";
import { MenuPopup } from "../controls/menu-popup.tsx";
import { t } from "../text/translate.ts";
import { DraftIcon } from "../views/draft-marks.tsx";
import { routesFor } from "./agents/offer.ts";
import { ModePicker } from "./mode-picker.tsx";
import { findModel, ModelPicker } from "./model-picker.tsx";

const THINKING_LEVELS: ThinkingLevel[] = ["off", "minimal", "low", "medium", "high", "xhigh"];

export type ChoiceChange = Pick<ConversationChange, "model" | "thinking" | "mode" | "network">;

/** How the next message will be answered. */
export interface Choices {
  agent: AgentInfo;
  routes: RouteInfo[];
  /** ROUTE/MODEL. Undefined where it cannot be chosen. */
  model?: string;
  thinking?: ThinkingLevel;
  mode: Mode;
  network: boolean;
  inDraft: boolean;
  /** Given while that can be chosen: before the first message, in a folder of the person's. */
  onDraft?(on: boolean): void;
  change(change: ChoiceChange): void;
}

/** Empty unless both the agent and the model can think. */
export function thinkingLevels({ agent, routes, model }: Choices): ThinkingLevel[] {
  return agent.abilities.includes("thinking") && findModel(routes, model)?.thinking ? THINKING_LEVELS : [];
}

export const ChoiceControls = memo(function ChoiceControls({ choices }: { choices: Choices }): ReactNode {
  const { agent, routes, model, mode, network, inDraft, onDraft, change } = choices;

  return (
    <>
      <ModePicker agent={agent} value={mode} inDraft={inDraft} onChange={(mode) => change({ mode })} />
      {model !== undefined && !agent.ownModels && (
        <ModelPicker
          routes={routesFor(agent, routes)}
          value={model}
          fallbackName={model.slice(model.indexOf("/") + 1) || undefined}
          onChange={(model) => change({ model })}
        />
      )}
      <ThinkingPicker choices={choices} />
      <ChipSwitch
        label={t("composer.network.label")}
        title={t(network ? "composer.network.on" : "composer.network.off")}
        value={network}
        onChange={(network) => change({ network })}
      >
        {network ? <Globe /> : <GlobeLock />}
        <span className="@max-2xl:hidden">{t(network ? "composer.network.label" : "composer.network.none")}</span>
      </ChipSwitch>
      {onDraft && (
        <ChipSwitch label={t("drafts.name")} title={t("drafts.about")} value={inDraft} onChange={onDraft}>
          <DraftIcon />
          <span className="@max-md:hidden">{t("drafts.name")}</span>
        </ChipSwitch>
      )}
    </>
  );
});

interface SwitchProps {
  label: string;
  title: string;
  value: boolean;
  onChange(on: boolean): void;
  children: ReactNode;
}

function ChipSwitch({ label, title, value, onChange, children }: SwitchProps): ReactNode {
  return (
    <Button
      tone="quiet"
      shape="chip"
      role="switch"
      aria-checked={value}
      aria-label={label}
      title={title}
      className="shrink-0 aria-checked:bg-accent-soft aria-checked:text-accent"
      onClick={() => onChange(!value)}
    >
      {children}
    </Button>
  );
}

function ThinkingPicker({ choices }: { choices: Choices }): ReactNode {
  const { thinking: value = "medium", change } = choices;
  const levels = thinkingLevels(choices);
  const name = t(`composer.thinking.${value}`);
  if (levels.length === 0) return null;

  return (
    <Menu.Root>
      <Menu.Trigger
        render={<Button tone="quiet" shape="chip" className="shrink-0" />}
        aria-label={`${t("composer.thinking.label")}: ${name}`}
      >
        <Brain />
        <span className="@max-xl:hidden">{name}</span>
      </Menu.Trigger>
      <MenuPopup className="w-44">
        <Menu.RadioGroup value={value} onValueChange={(thinking: ThinkingLevel) => change({ thinking })}>
          <Menu.GroupLabel className="px-2.5 pt-1.5 pb-1 font-medium text-faint text-xs">
            {t("composer.thinking.label")}
          </Menu.GroupLabel>
          {levels.map((level) => (
            <Menu.RadioItem key={level} value={level} closeOnClick className="option justify-between">
              {t(`composer.thinking.${level}`)}
              <Menu.RadioItemIndicator>
                <Check className="text-accent" />
              </Menu.RadioItemIndicator>
            </Menu.RadioItem>
          ))}
        </Menu.RadioGroup>
      </MenuPopup>
    </Menu.Root>
  );
}
