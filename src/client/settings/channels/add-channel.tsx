import { Plus } from "lucide-react";
import { type ComponentProps, type ReactNode, type SubmitEvent, useId, useState } from "react";
import type { ChannelType, NewChannel } from "../../../protocol/channels.ts";
import { MODES } from "../../composer/mode-picker.tsx";
import { Button } from "../../controls/button.tsx";
import { Field, Segments } from "../../controls/fields.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { TextField } from "../routes/parts.tsx";

const TYPES: ChannelType[] = ["ntfy", "telegram", "slack", "webhook"];

type TextKey = "name" | "url" | "token" | "appToken" | "workspace";

/** As in the protocol, whose schemas stay out of the page. */
export function isChat(type: ChannelType): boolean {
  return type === "telegram" || type === "slack";
}

export function AddChannel({ folders }: { folders: string[] }): ReactNode {
  const foldersId = useId();
  const [draft, setDraft] = useState<Partial<NewChannel> & Pick<NewChannel, "type">>({ type: "ntfy" });
  const action = useAction();
  const { type } = draft;

  function add(event: SubmitEvent): void {
    event.preventDefault();
    const filled = Object.entries(draft).map(([key, value]) => [key, String(value ?? "").trim() || undefined]);
    const body = Object.fromEntries(filled);
    void action.run(() =>
      call("addChannel", { body: { ...body, name: body.name ?? type } }).then(() => setDraft({ type })),
    );
  }

  const bind = (key: TextKey): Pick<ComponentProps<typeof TextField>, "value" | "onChange"> => ({
    value: draft[key] ?? "",
    onChange: (value) => setDraft({ ...draft, [key]: value }),
  });

  return (
    <form onSubmit={add} className="space-y-4 rounded-xl border bg-surface p-4">
      <h3 className="font-medium">{t("channels.addTitle")}</h3>
      <Segments
        label={t("channels.type")}
        value={type}
        options={TYPES.map((value) => ({ value, label: t(`channels.types.${value}.name`) }))}
        onChange={(picked) => setDraft({ type: picked, name: draft.name })}
      />
      <p className="text-muted text-sm">{t(`channels.types.${type}.hint`)}</p>

      <div className="flex gap-3 max-sm:flex-col">
        <TextField label={t("channels.name")} placeholder={type} {...bind("name")} />
        <TextField
          label={t(`channels.types.${type}.token`)}
          type="password"
          required={isChat(type)}
          {...bind("token")}
        />
        {type === "slack" && (
          <TextField label={t("channels.appToken")} type="password" required {...bind("appToken")} />
        )}
      </div>
      {type === "ntfy" && (
        <TextField label={t("channels.topic")} hint={t("channels.topicHint")} type="url" required {...bind("url")} />
      )}
      {type === "webhook" && <TextField label={t("channels.address")} type="url" required {...bind("url")} />}
      {isChat(type) && (
        <div className="flex gap-3 max-sm:flex-col">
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
        </div>
      )}

      <FailureNotice failure={action.failure} />
      <Button type="submit" disabled={action.busy}>
        <Plus />
        {t("channels.add")}
      </Button>
    </form>
  );
}
