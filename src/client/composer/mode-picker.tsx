import { Menu } from "@base-ui/react/menu";
import { Check, ChevronDown, ClipboardList, FilePen, Play, ShieldCheck, Zap } from "lucide-react";
import type { ReactNode } from "react";
import type { AgentInfo } from "../../protocol/api.ts";
import type { Mode } from "../../protocol/permission.ts";
import { Button } from "../controls/button.tsx";
import { MenuPopup } from "../controls/menu-popup.tsx";
import { t } from "../text/translate.ts";
import { AgentCaveat } from "./agents/agent-notes.tsx";

/** In the order of the menu: from what does least unasked to what does most. */
const ICONS: Record<Mode, ReactNode> = {
  default: <ShieldCheck />,
  plan: <ClipboardList />,
  auto_edit: <FilePen />,
  auto: <Play />,
  yolo: <Zap className="text-danger" />,
};

export const MODES = Object.keys(ICONS) as Mode[];

interface ModePickerProps {
  agent: AgentInfo;
  value: Mode;
  inDraft?: boolean;
  onChange(mode: Mode): void;
}

export function ModePicker({ agent, value, inDraft, onChange }: ModePickerProps): ReactNode {
  const name = t(`composer.mode.${value}.name`);

  return (
    <Menu.Root>
      <Menu.Trigger
        render={<Button tone="quiet" shape="chip" className="shrink-0" />}
        aria-label={`${t("composer.mode.label")}: ${name}`}
      >
        {ICONS[value]}
        <span className="truncate @max-md:hidden">{name}</span>
        <ChevronDown className="size-3 @max-xl:hidden" />
      </Menu.Trigger>
      <MenuPopup className="w-96">
        <Menu.RadioGroup value={value} onValueChange={(mode: Mode) => onChange(mode)}>
          {MODES.filter((mode) => agent.modes.includes(mode)).map((mode) => (
            <Menu.RadioItem
              key={mode}
              value={mode}
              closeOnClick
              data-testid={`${agent.id}-mode-option-${mode}`}
              className="option gap-3 py-2"
            >
              {ICONS[mode]}
              <span className="flex-1">
                <span className="block font-medium">{t(`composer.mode.${mode}.name`)}</span>
                <span className="block text-muted text-xs">
                  {agent.ownTools && (mode === "auto" || mode === "plan")
                    ? t(`agents.mode.${mode}`, { name: agent.name })
                    : t(`composer.mode.${mode}.allows`)}
                </span>
              </span>
              <Menu.RadioItemIndicator>
                <Check className="text-accent" />
              </Menu.RadioItemIndicator>
            </Menu.RadioItem>
          ))}
        </Menu.RadioGroup>
        <p className="mt-1 border-t px-2.5 pt-2 pb-1.5 text-faint text-xs">
          {inDraft && <strong className="block font-medium text-ink">{t("drafts.unasked")}</strong>}
          {agent.ownTools ? <AgentCaveat agent={agent} /> : t("composer.mode.always")}
        </p>
      </MenuPopup>
    </Menu.Root>
  );
}
