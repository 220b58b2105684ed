import { Plus } from "lucide-react";
import { type ComponentProps, type ReactNode, useId, useState } from "react";
import type { ChannelInfo, ChannelType, NewChannel } from "../../../protocol/channels.ts";
import type { InboxKind } from "../../../protocol/inbox.ts";
import { loadAssistants } from "../../composer/assistants.ts";
import { MODES } from "../../composer/mode-picker.tsx";
import { Button } from "../../controls/button.tsx";
import { Checkbox, Field, Segments } from "../../controls/fields.tsx";
import { Form, FormFailure, More, NumberField, TextField } from "../../controls/form.tsx";
import { call } from "../../state/connection/api.ts";
import { useKept } from "../../state/kept.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";

const TYPES: ChannelType[] = ["ntfy", "telegram", "slack", "webhook"];

const KINDS: Record<"needsYou" | "unfinished" | "finished", InboxKind[]> = {
  needsYou: ["approval", "question", "unknown", "problem"],
  unfinished: ["paused", "interrupted", "failed", "sleeping"],
  finished: ["draft", "finished"],
};

type Draft = Partial<NewChannel> & Pick<NewChannel, "type">;
type TextKey = "name" | "url" | "token" | "appToken" | "workspace";

/** As in the protocol, whose schemas stay out of the page. */
export function isChat(type: ChannelType): boolean {
  return type === "telegram" || type === "slack";
}

interface FormProps {
  folders: string[];
  /** Without one, it adds a channel. */
  edited?: ChannelInfo;
  onClose?(): void;
}

export function draftKey(edited?: ChannelInfo): string {
  return edited ? `channel.${edited.name}` : "newChannel";
}

function draftOf({ type, workspace, mode, assistant, kinds, delaySeconds }: ChannelInfo): Draft {
  return { type, workspace, mode, assistant, kinds, delaySeconds };
}

export function ChannelForm({ folders, edited, onClose }: FormProps): ReactNode {
  const foldersId = useId();
  const [kept, setDraft] = useKept<Draft>(draftKey(edited));
  const draft: Draft = kept ?? (edited ? draftOf(edited) : { type: "ntfy" });
  // These are not kept over a reload. An address is often its channel's secret.
  const [secrets, setSecrets] = useState<Pick<NewChannel, "url" | "token" | "appToken">>({});
  const assistants = useLoaded(loadAssistants).value?.filter(({ off }) => !off);
  const action = useAction();
  const { type, kinds = Object.values(KINDS).flat() } = draft;

  const unchanged = edited && t("channels.unchanged");

  async function save(): Promise<void> {
    const filled = Object.entries({ ...draft, ...secrets }).map(([key, value]) => [
      key,
      typeof value === "string" ? value.trim() || undefined : value,
    ]);
    const { type: _, name = type, ...body } = Object.fromEntries(filled);
    if (edited) return call("changeChannel", { params: { channel: edited.name }, body }).then(close);

    await call("addChannel", { body: { ...body, name, type } });
    start({ type });
  }

  function close(): void {
    setDraft(undefined);
    onClose?.();
  }

  function start(fresh: Draft): void {
    setDraft(fresh);
    setSecrets({});
  }

  function carry(group: InboxKind[], on: boolean): void {
    const next = on ? [...kinds, ...group] : kinds.filter((kind) => !group.includes(kind));
    setDraft({ ...draft, kinds: next.length === Object.values(KINDS).flat().length ? undefined : next });
  }

  const bind = (key: TextKey): Pick<ComponentProps<typeof TextField>, "name" | "value" | "onChange"> => ({
    name: key,
    value: { ...draft, ...secrets }[key] ?? "",
    onChange: (value) =>
      key === "name" || key === "workspace"
        ? setDraft({ ...draft, [key]: value })
        : setSecrets({ ...secrets, [key]: value }),
  });

  return (
    <Form
      failure={action.failure}
      onSubmit={() => action.run(save)}
      className={`space-y-4 ${edited ? "border-t pt-4" : "rounded-xl border bg-surface p-4"}`}
    >
      {!edited && (
        <>
          <h3 className="font-medium">{t("channels.addTitle")}</h3>
          <Segments
            label={t("channels.type")}
            value={type}
            options={TYPES.map((value) => ({ value, label: t(`channels.types.${value}.name`) }))}
            onChange={(picked) => start({ type: picked, name: draft.name })}
          />
          <p className="text-muted text-sm">{t(`channels.types.${type}.hint`)}</p>
        </>
      )}

      <div className="flex gap-3 max-sm:flex-col">
        {!edited && <TextField label={t("channels.name")} placeholder={type} {...bind("name")} />}
        <TextField
          label={t(`channels.types.${type}.token`)}
          type="password"
          required={isChat(type) && !edited}
          placeholder={unchanged}
          hint={edited && !isChat(type) ? t("channels.tokenAgain") : undefined}
          {...bind("token")}
        />
        {type === "slack" && (
          <TextField
            label={t("channels.appToken")}
            type="password"
            required={!edited}
            placeholder={unchanged}
            {...bind("appToken")}
          />
        )}
      </div>
      {type === "ntfy" && (
        <TextField
          label={t("channels.topic")}
          hint={t("channels.topicHint")}
          inputMode="url"
          required={!edited}
          placeholder={unchanged}
          {...bind("url")}
        />
      )}
      {type === "webhook" && (
        <TextField
          label={t("channels.address")}
          inputMode="url"
          required={!edited}
          placeholder={unchanged}
          {...bind("url")}
        />
      )}
      {isChat(type) && (
        <div className="grid gap-3 sm:grid-cols-2 sm:*:first:col-span-2">
          <TextField
            label={t("channels.folder")}
            hint={t("channels.folderHint")}
            list={foldersId}
            {...bind("workspace")}
          />
          <datalist id={foldersId}>
            {folders.map((folder) => (
              <option key={folder} value={folder} />
            ))}
          </datalist>
          <Field label={t("channels.mode")}>
            {(control) => (
              <select
                {...control}
                value={draft.mode ?? ""}
                onChange={({ target }) => setDraft({ ...draft, mode: MODES.find((mode) => mode === target.value) })}
              >
                <option value="">{t("channels.usualMode")}</option>
                {MODES.map((mode) => (
                  <option key={mode} value={mode}>
                    {t(`composer.mode.${mode}.name`)}
                  </option>
                ))}
              </select>
            )}
          </Field>
          <Field label={t("moreSettings.channel.assistant")}>
            {(control) => (
              <select
                {...control}
                value={draft.assistant ?? ""}
                onChange={({ target }) => setDraft({ ...draft, assistant: target.value })}
              >
                <option value="">{t("moreSettings.channel.noAssistant")}</option>
                {assistants?.map(({ id, name }) => (
                  <option key={id} value={id}>
                    {name}
                  </option>
                ))}
              </select>
            )}
          </Field>
        </div>
      )}

      <More title={t("moreSettings.channel.more")}>
        {(["needsYou", "unfinished", "finished"] as const).map((group) => (
          <Checkbox
            key={group}
            label={t(`moreSettings.channel.${group}`)}
            checked={KINDS[group].every((kind) => kinds.includes(kind))}
            onChange={(on) => carry(KINDS[group], on)}
          />
        ))}
        <NumberField
          name="delaySeconds"
          label={t("moreSettings.channel.delay")}
          placeholder="5"
          value={draft.delaySeconds}
          onChange={(delaySeconds) => setDraft({ ...draft, delaySeconds })}
        />
      </More>

      <FormFailure />
      {edited ? (
        <div className="flex justify-end gap-2">
          <Button tone="quiet" onClick={close}>
            {t("common.cancel")}
          </Button>
          <Button type="submit" tone="primary" disabled={action.busy}>
            {t("common.save")}
          </Button>
        </div>
      ) : (
        <Button type="submit" disabled={action.busy}>
          <Plus />
          {t("channels.add")}
        </Button>
      )}
    </Form>
  );
}
