import { Menu } from "@base-ui/react/menu";
import { Check, ChevronLeft, ChevronRight, Square, SquareCheck } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Junction } from "../../../protocol/conversations.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { Button, IconButton } from "../../controls/button.tsx";
import { MenuPopup } from "../../controls/menu-popup.tsx";
import type { Action } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { switchBranch, useCanBranch } from "./state.ts";

interface SwitcherProps {
  conversationId: ConversationId;
  junction: Junction;
  action: Action;
}

/** Steps through the ways that the conversation took from one place. */
export function Switcher({ conversationId, junction: { ways }, action }: SwitcherProps): ReactNode {
  const [summarise, setSummarise] = useState(false);
  const disabled = !useCanBranch() || action.busy;
  const current = ways.findIndex(({ active }) => active);
  const place = { number: current + 1, count: ways.length };

  function go(index: number): void {
    const way = ways[index];
    if (way && !way.active) void action.run(() => switchBranch(conversationId, way.messageId, summarise));
  }

  return (
    <div className="flex items-center">
      <IconButton
        label={t("conversation.branch.previous")}
        disabled={disabled || current === 0}
        onClick={() => go(current - 1)}
      >
        <ChevronLeft className="size-3.5" />
      </IconButton>
      <Menu.Root>
        <Menu.Trigger
          disabled={disabled}
          aria-label={t("conversation.branch.place", place)}
          render={<Button tone="quiet" shape="chip" className="text-xs tabular-nums" />}
        >
          {place.number} / {place.count}
        </Menu.Trigger>
        <MenuPopup align="end" className="w-84">
          {ways.map(({ messageId, active, text }, index) => (
            <Menu.Item key={messageId} className="option" aria-current={active} onClick={() => go(index)}>
              <span className="w-4 text-center text-faint text-xs tabular-nums">{index + 1}</span>
              <span className="flex-1 truncate">{defuse(text)}</span>
              {active && <Check className="text-accent" />}
            </Menu.Item>
          ))}
          <Menu.Separator className="my-1 border-t" />
          <Menu.CheckboxItem className="option items-start" checked={summarise} onCheckedChange={setSummarise}>
            {summarise ? <SquareCheck className="mt-0.5 text-accent" /> : <Square className="mt-0.5 text-faint" />}
            <span>
              {t("conversation.branch.summarise")}
              <span className="block text-faint text-xs">{t("conversation.branch.hint")}</span>
            </span>
          </Menu.CheckboxItem>
        </MenuPopup>
      </Menu.Root>
      <IconButton
        label={t("conversation.branch.next")}
        disabled={disabled || current === ways.length - 1}
        onClick={() => go(current + 1)}
      >
        <ChevronRight className="size-3.5" />
      </IconButton>
    </div>
  );
}
