import { Bot, BotOff } from "lucide-react";
import type { ReactNode } from "react";
import type { AgentInfo } from "../../protocol/api.ts";
import { Button } from "../controls/button.tsx";
import { t } from "../text/translate.ts";
import { useWords } from "../text/words.ts";

interface AgentPickerProps {
  agents: AgentInfo[];
  selected: AgentInfo;
  onChange(id: string): void;
}

/** An agent that cannot be used can still be picked, since that is how the person learns what it needs. */
export function AgentPicker({ agents, selected, onChange }: AgentPickerProps): ReactNode {
  const word = useWords();
  return (
    <fieldset aria-label={t("home.agent")} className="flex flex-wrap justify-end gap-1">
      {agents.map(({ id, name, problem }) => (
        <Button
          key={id}
          tone="quiet"
          shape="chip"
          title={problem && word(problem, "message")}
          aria-pressed={id === selected.id}
          data-agent-backend={id}
          data-agent-selected={id === selected.id}
          className="aria-pressed:bg-accent-soft aria-pressed:text-accent"
          onClick={() => onChange(id)}
        >
          {problem ? <BotOff /> : <Bot />}
          {name}
          {problem && <span className="sr-only">{t("agents.unavailable")}</span>}
        </Button>
      ))}
    </fieldset>
  );
}
