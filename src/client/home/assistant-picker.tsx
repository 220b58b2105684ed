import { Pencil, Plus, Sparkles, TriangleAlert } from "lucide-react";
import { type ReactNode, useCallback } from "react";
import { Link } from "wouter";
import type { Status } from "../../protocol/api.ts";
import { iconOf, isReadyId, type NamedAssistant } from "../composer/assistants.ts";
import { problemOf } from "../composer/broken.ts";
import { Button, buttonClass } from "../controls/button.tsx";
import { call } from "../state/connection/api.ts";
import { useLoaded } from "../state/requests.ts";
import { t } from "../text/translate.ts";

const PRESSED = "aria-pressed:border-accent aria-pressed:bg-accent-soft aria-pressed:text-accent";

interface PickerProps {
  status: Status;
  assistants: NamedAssistant[];
  selected?: NamedAssistant;
  onChange(id: string | undefined): void;
}

/** The ready ones are cards, which tell a newcomer what Belay is for. The person's own need only their names. */
export function AssistantPicker({ status, assistants, selected, onChange }: PickerProps): ReactNode {
  const namesSkills = assistants.some(({ skills }) => skills?.length);
  const { value: skills } = useLoaded(
    useCallback(async () => (namesSkills ? call("listAssistantSkills") : undefined), [namesSkills]),
  );
  const cards = assistants.filter(({ id }) => isReadyId(id));
  const chips = assistants.filter(({ id }) => !isReadyId(id));
  const pressing = (id: string) => ({
    "aria-pressed": id === selected?.id,
    onClick: () => onChange(id === selected?.id ? undefined : id),
  });
  const note = selected && chips.includes(selected) && (problemOf(status, selected, skills) ?? selected.description);

  return (
    <fieldset aria-label={t("home.assistants.title")} className="mt-4 flex min-w-0 flex-wrap justify-center gap-1.5">
      <div className="mb-1 grid w-full grid-cols-2 gap-2 empty:hidden sm:auto-cols-fr sm:grid-flow-col sm:grid-cols-none">
        {cards.map((assistant) => {
          const { id, name, description } = assistant;
          const [Icon, broken] = [iconOf(id), problemOf(status, assistant, skills)];
          return (
            <button
              key={id}
              type="button"
              className={`flex min-w-0 flex-col gap-1 rounded-xl border bg-surface px-3 py-2.5 text-left hover:bg-hover ${PRESSED}`}
              {...pressing(id)}
            >
              <span className="flex max-w-full items-center gap-1.5 font-medium text-sm">
                {broken ? (
                  <TriangleAlert className="size-4 shrink-0 text-warning" />
                ) : (
                  <Icon className="size-4 shrink-0 text-accent" />
                )}
                <span className="truncate">{name}</span>
              </span>
              <span className="line-clamp-3 text-muted text-xs wrap-anywhere">{broken ?? description}</span>
            </button>
          );
        })}
      </div>

      {chips.map((assistant) => {
        const { id, name, description } = assistant;
        const broken = problemOf(status, assistant, skills);
        return (
          <Button
            key={id}
            shape="chip"
            title={broken ?? description}
            className={`max-w-56 px-3 ${PRESSED}`}
            {...pressing(id)}
          >
            {broken ? <TriangleAlert className="size-3.5 text-warning" /> : <Sparkles className="size-3.5" />}
            <span className="truncate">{name}</span>
          </Button>
        );
      })}
      <Link href="/settings/assistants" className={buttonClass({ tone: "quiet", shape: "chip" })}>
        {chips.length > 0 ? <Pencil className="size-3.5" /> : <Plus />}
        {t(chips.length > 0 ? "home.assistants.manage" : "home.assistants.add")}
      </Link>
      {note && <p className="w-full text-balance pt-1 text-center text-muted text-sm wrap-anywhere">{note}</p>}
    </fieldset>
  );
}
