import { Pencil, Plus, Sparkles } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Assistant } from "../../protocol/config.ts";
import { call } from "../connection/api.ts";
import { Button, buttonClass } from "../controls/button.tsx";
import { t } from "../text/translate.ts";

export type NamedAssistant = Assistant & { id: string; name: string };

export async function loadAssistants(): Promise<NamedAssistant[]> {
  const { assistants } = await call("getAssistants");
  return Object.entries(assistants).map(([id, assistant]) => ({ ...assistant, id, name: assistant.name ?? id }));
}

interface PickerProps {
  assistants: NamedAssistant[];
  selected?: NamedAssistant;
  onChange(id: string | undefined): void;
}

export function AssistantPicker({ assistants, selected, onChange }: PickerProps): ReactNode {
  const some = assistants.length > 0;

  return (
    <fieldset aria-label={t("home.assistants.title")} className="mt-4 flex min-w-0 flex-wrap justify-center gap-1.5">
      {assistants.map(({ id, name, description }) => (
        <Button
          key={id}
          shape="chip"
          title={description}
          aria-pressed={id === selected?.id}
          className="max-w-56 px-3 aria-pressed:border-accent aria-pressed:bg-accent-soft aria-pressed:text-accent"
          onClick={() => onChange(id === selected?.id ? undefined : id)}
        >
          <Sparkles className="size-3.5" />
          <span className="truncate">{name}</span>
        </Button>
      ))}
      <Link href="/settings/assistants" className={buttonClass({ tone: "quiet", shape: "chip" })}>
        {some ? <Pencil className="size-3.5" /> : <Plus />}
        {t(some ? "home.assistants.manage" : "home.assistants.add")}
      </Link>
      {selected?.description && (
        <p className="w-full text-balance pt-1 text-center text-muted text-sm wrap-anywhere">{selected.description}</p>
      )}
    </fieldset>
  );
}
