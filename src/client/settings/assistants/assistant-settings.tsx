import { Pencil, Plus, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { Assistant, Assistants } from "../../../protocol/config.ts";
import type { SkillCommand } from "../../../protocol/skills.ts";
import { iconOf, isReadyId, loadAssistants, type NamedAssistant } from "../../composer/assistants.ts";
import { problemOf } from "../../composer/broken.ts";
import { Button, IconButton } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { Switch } from "../../controls/switch.tsx";
import { call } from "../../state/connection/api.ts";
import { useKept } from "../../state/kept.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { switchingOff, useConfirming } from "../confirming.tsx";
import { AssistantForm } from "./assistant-form.tsx";

const loadSkills = (): Promise<SkillCommand[]> => call("listAssistantSkills");

export function AssistantSettings({ status }: { status: Status }): ReactNode {
  const [revision, setRevision] = useState(0);
  const { value: assistants, failure } = useLoaded(loadAssistants, revision);
  const skills = useLoaded(loadSkills);
  // Kept, so that a reload brings the form back with what was typed. Empty for a new one.
  const [editedId, setEditedId] = useKept<string>("editedAssistant");
  const edited = assistants?.find(({ id }) => id === editedId);
  const confirming = useConfirming();
  const close = (): void => setEditedId(undefined);

  /** Names only this one, so that what another window or an editor changed meanwhile is kept. */
  async function store(shown: NamedAssistant | undefined, assistant: Assistant | undefined): Promise<void> {
    const stored = new Map(Object.entries((await call("getAssistants")).assistants));
    const { id = freeKey(assistant?.name ?? "", stored), isReady, ...values }: Partial<NamedAssistant> = shown ?? {};
    const only = (one: Assistant | undefined): Assistants => ({ assistants: one ? { [id]: one } : {} });

    const before = assistant && !isReady ? shown && values : stored.get(id);
    await call("saveAssistants", { body: { ...only(assistant), base: only(before) } });
    setRevision(revision + 1);
    close();
  }

  function switchTo(on: boolean, shown: NamedAssistant): Promise<void> {
    const { id, isReady, off, ...values } = shown;
    if (on) return confirming.run(() => store(shown, isReady ? undefined : values));

    const work = (): Promise<void> => store(shown, isReady ? { off: true } : { ...values, off: true });
    return confirming.ask({ ...switchingOff(shown.name), affects: ({ assistant }) => assistant === id, work });
  }

  function remove(shown: NamedAssistant): Promise<void> {
    return confirming.ask({
      title: t("home.assistants.remove", { name: shown.name }),
      text: t("home.assistants.removeText"),
      label: t("home.assistants.confirmRemove"),
      // A ready one comes back in its place.
      affects: ({ assistant }) => assistant === shown.id && !isReadyId(shown.id),
      work: () => store(shown, undefined),
    });
  }

  if (!assistants) return failure ? <FailureNotice failure={failure} /> : <Loading />;

  return (
    <div className="space-y-4">
      <FailureNotice failure={confirming.failure ?? failure ?? skills.failure} />
      <div className="divide-y rounded-xl border bg-surface">
        {assistants.map((assistant) => (
          <Row
            key={assistant.id}
            assistant={assistant}
            problem={problemOf(status, assistant, skills.value)}
            onEdit={() => setEditedId(assistant.id)}
            onRemove={() => remove(assistant)}
            onSwitch={(on) => switchTo(on, assistant)}
          />
        ))}
      </div>
      <Button onClick={() => setEditedId("")}>
        <Plus />
        {t("home.assistants.add")}
      </Button>

      {(edited || editedId === "") && (
        <AssistantForm
          status={status}
          initial={edited}
          offered={skills.value}
          onSave={(assistant) => store(edited, assistant)}
          onClose={close}
        />
      )}
      {confirming.dialog}
    </div>
  );
}

interface RowProps {
  assistant: NamedAssistant;
  problem?: string;
  onEdit(): void;
  onRemove(): void;
  onSwitch(on: boolean): void;
}

function Row({ assistant, problem, onEdit, onRemove, onSwitch }: RowProps): ReactNode {
  const Icon = iconOf(assistant.id);
  const { isReady, off, name, description, instructions, agent, model, mode } = assistant;
  const facts = [isReady && t("home.assistants.ready"), agent, model, mode && t(`composer.mode.${mode}.name`)].filter(
    Boolean,
  );

  return (
    <div className="flex items-center gap-1 py-3 pr-2 pl-4">
      <Icon className="mr-2 text-accent" />
      <div className="min-w-0 flex-1 text-sm">
        <p className="truncate font-medium">{name}</p>
        <p className="truncate text-muted">{description ?? instructions}</p>
        <p className="truncate text-faint text-xs">{facts.join(" · ")}</p>
        {problem && !off && <p className="text-danger text-xs wrap-anywhere">{defuse(problem)}</p>}
      </div>
      <Switch label={name} on={!off} onChange={onSwitch} />
      <IconButton label={t("home.assistants.edit", { name })} onClick={onEdit}>
        <Pencil />
      </IconButton>
      <IconButton
        label={t("home.assistants.remove", { name })}
        className={isReady ? "invisible" : ""}
        onClick={onRemove}
      >
        <Trash2 />
      </IconButton>
    </div>
  );
}

function freeKey(name: string, taken: Map<string, Assistant>): string {
  const words = name.toLowerCase().match(/[a-z0-9]+/g);
  const stem = words?.join("-").slice(0, 40) ?? "assistant";

  let key = stem;
  for (let copy = 2; taken.has(key) || isReadyId(key); copy++) key = `${stem}-${copy}`;
  return key;
}
