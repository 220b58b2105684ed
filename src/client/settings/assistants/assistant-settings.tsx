import { Pencil, Plus, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { Assistant, Assistants } from "../../../protocol/config.ts";
import { iconOf, isReadyId, loadAssistants, type NamedAssistant } from "../../composer/assistants.ts";
import { Button, IconButton } from "../../controls/button.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { Switch } from "../../controls/switch.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { AssistantForm } from "./assistant-form.tsx";

type Dialog = { kind: "edit"; assistant?: NamedAssistant } | { kind: "remove"; assistant: NamedAssistant };

export function AssistantSettings({ status }: { status: Status }): ReactNode {
  const [revision, setRevision] = useState(0);
  const { value: assistants, failure } = useLoaded(loadAssistants, revision);
  const [dialog, setDialog] = useState<Dialog>();
  const switching = useAction();
  const close = (): void => setDialog(undefined);

  /** Names only this one, so that what another window or an editor changed meanwhile is kept. */
  async function store(shown: NamedAssistant | undefined, assistant: Assistant | undefined): Promise<void> {
    const stored = new Map(Object.entries((await call("getAssistants")).assistants));
    const { id = freeKey(assistant?.name ?? "", stored), isReady, ...edited }: Partial<NamedAssistant> = shown ?? {};
    const only = (one: Assistant | undefined): Assistants => ({ assistants: one ? { [id]: one } : {} });

    const before = assistant && !isReady ? shown && edited : stored.get(id);
    await call("saveAssistants", { body: { ...only(assistant), base: only(before) } });
    setRevision(revision + 1);
    close();
  }

  function switchTo(on: boolean, shown: NamedAssistant): Promise<void> {
    const { id, isReady, off, ...values } = shown;
    if (isReady) return store(shown, on ? undefined : { off: true });
    return store(shown, on ? values : { ...values, off: true });
  }

  if (!assistants) return failure ? <FailureNotice failure={failure} /> : <Loading />;

  return (
    <div className="space-y-4">
      <FailureNotice failure={switching.failure ?? failure} />
      <div className="divide-y rounded-xl border bg-surface">
        {assistants.map((assistant) => (
          <Row
            key={assistant.id}
            assistant={assistant}
            onOpen={(kind) => setDialog({ kind, assistant })}
            onSwitch={(on) => switching.run(() => switchTo(on, assistant))}
          />
        ))}
      </div>
      <Button onClick={() => setDialog({ kind: "edit" })}>
        <Plus />
        {t("home.assistants.add")}
      </Button>

      {dialog?.kind === "edit" && (
        <AssistantForm
          status={status}
          initial={dialog.assistant}
          onSave={(assistant) => store(dialog.assistant, assistant)}
          onClose={close}
        />
      )}
      {dialog?.kind === "remove" && (
        <Removal name={dialog.assistant.name} onRemove={() => store(dialog.assistant, undefined)} onClose={close} />
      )}
    </div>
  );
}

interface RowProps {
  assistant: NamedAssistant;
  onOpen(kind: Dialog["kind"]): void;
  onSwitch(on: boolean): void;
}

function Row({ assistant, onOpen, onSwitch }: RowProps): ReactNode {
  const Icon = iconOf(assistant.id);
  const { isReady, off, name, description, instructions, agent, model, mode } = assistant;
  const facts = [isReady && t("home.assistants.ready"), agent, model, mode && t(`composer.mode.${mode}.name`)].filter(
    Boolean,
  );

  return (
    <div className="flex items-center gap-1 py-3 pr-2 pl-4">
      <Icon className="mr-2 text-accent" />
      <div className="min-w-0 flex-1 text-sm *:truncate">
        <p className="font-medium">{name}</p>
        <p className="text-muted">{description ?? instructions}</p>
        <p className="text-faint text-xs">{facts.join(" · ")}</p>
      </div>
      <Switch label={name} on={!off} onChange={onSwitch} />
      <IconButton label={t("home.assistants.edit", { name })} onClick={() => onOpen("edit")}>
        <Pencil />
      </IconButton>
      <IconButton
        label={t("home.assistants.remove", { name })}
        className={isReady ? "invisible" : ""}
        onClick={() => onOpen("remove")}
      >
        <Trash2 />
      </IconButton>
    </div>
  );
}

function Removal({ name, onRemove, onClose }: { name: string; onRemove(): Promise<void>; onClose(): void }): ReactNode {
  const action = useAction();

  return (
    <Modal
      title={t("home.assistants.remove", { name })}
      description={t("home.assistants.removeText")}
      onClose={onClose}
    >
      <FailureNotice failure={action.failure} />
      <div className="flex justify-end gap-2">
        <Button onClick={onClose}>{t("common.cancel")}</Button>
        <Button tone="danger" disabled={action.busy} onClick={() => action.run(onRemove)}>
          {t("home.assistants.confirmRemove")}
        </Button>
      </div>
    </Modal>
  );
}

function freeKey(name: string, taken: Map<string, Assistant>): string {
  const words = name.toLowerCase().match(/[a-z0-9]+/g);
  const stem = words?.join("-").slice(0, 40) ?? "assistant";

  let key = stem;
  for (let copy = 2; taken.has(key) || isReadyId(key); copy++) key = `${stem}-${copy}`;
  return key;
}
