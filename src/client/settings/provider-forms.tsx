import { type ReactNode, type SubmitEvent, useState } from "react";
import type { ProviderInfo, RouteInfo, RouteInput } from "../../protocol/models.ts";
import { call } from "../connection/api.ts";
import { Button, Spinner } from "../controls/button.tsx";
import { Field } from "../controls/fields.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { useAction } from "../state/requests.ts";
import { t } from "../text/translate.ts";

interface FormProps {
  providers: ProviderInfo[];
  routes: RouteInfo[];
  onSave(routeId: string, input: RouteInput): Promise<void>;
}

export function HostedForm({ providers, onSave }: FormProps): ReactNode {
  const [provider, setProvider] = useState(providers[0]);
  const [key, setKey] = useState("");
  const action = useAction();
  if (!provider) return null;

  const { id, keyVariable: variable } = provider;

  function save(event: SubmitEvent): void {
    event.preventDefault();
    void action.run(async () => {
      await onSave(id, { apiKey: key.trim() });
      setKey("");
    });
  }

  return (
    <form onSubmit={save} className="space-y-4">
      <ProviderField label={t("routes.provider")} all={providers} value={provider} onChange={setProvider} />
      <KeyField
        label={t("routes.key")}
        hint={variable && t("routes.keyVariable", { variable })}
        value={key}
        onChange={setKey}
      />
      <FailureNotice failure={action.failure} />
      <div className="flex justify-end">
        <Button type="submit" tone="primary" disabled={action.busy || !key.trim()}>
          {t("routes.save")}
        </Button>
      </div>
    </form>
  );
}

export function ServerForm({ providers, ...rest }: FormProps): ReactNode {
  const [provider, setProvider] = useState(providers[0]);
  if (!provider) return null;

  return (
    <>
      <ProviderField label={t("routes.serverKind")} all={providers} value={provider} onChange={setProvider} />
      <ServerDetails key={provider.id} provider={provider} {...rest} />
    </>
  );
}

function ServerDetails({
  provider,
  routes,
  onSave,
}: { provider: ProviderInfo } & Omit<FormProps, "providers">): ReactNode {
  const [name, setName] = useState(provider.id);
  const [baseUrl, setBaseUrl] = useState(provider.baseUrl ?? "");
  const [key, setKey] = useState("");
  const [models, setModels] = useState("");
  const [noneFound, setNoneFound] = useState(false);
  const action = useAction();

  const address = { api: provider.api, baseUrl: baseUrl.trim(), apiKey: key.trim() || undefined };
  const taken = routes.some(({ id }) => id === name.trim());
  const blocked = action.busy || !address.baseUrl;

  async function discover(): Promise<void> {
    const found = await call("discoverModels", { body: address });
    setNoneFound(found.length === 0);
    setModels(found.join("\n"));
  }

  function save(event: SubmitEvent): void {
    event.preventDefault();
    const listed = models.split("\n").flatMap((line) => line.trim() || []);
    void action.run(() => onSave(name.trim(), { ...address, models: listed.length > 0 ? listed : undefined }));
  }

  return (
    <form onSubmit={save} className="space-y-4">
      <div className="flex gap-4 max-sm:flex-col">
        <Field label={t("routes.address")}>
          {(control) => (
            <input {...control} inputMode="url" value={baseUrl} onChange={(event) => setBaseUrl(event.target.value)} />
          )}
        </Field>
        <Field label={t("routes.name")} hint={taken ? t("routes.replaces") : undefined}>
          {(control) => <input {...control} required value={name} onChange={(event) => setName(event.target.value)} />}
        </Field>
      </div>
      <KeyField label={t("routes.optionalKey")} value={key} onChange={setKey} />
      <Field label={t("routes.modelList")} hint={t(noneFound ? "routes.noneFound" : "routes.modelsHint")}>
        {(control) => (
          <textarea
            {...control}
            rows={3}
            spellCheck={false}
            value={models}
            onChange={(event) => setModels(event.target.value)}
          />
        )}
      </Field>
      <FailureNotice failure={action.failure} />
      <div className="flex items-center justify-end gap-2">
        {action.busy && <Spinner />}
        <Button disabled={blocked} onClick={() => action.run(discover)}>
          {t("routes.discover")}
        </Button>
        <Button type="submit" tone="primary" disabled={blocked || !name.trim()}>
          {t("routes.save")}
        </Button>
      </div>
    </form>
  );
}

interface ValueProps<Value> {
  label: string;
  hint?: string;
  value: Value;
  onChange(value: Value): void;
}

function ProviderField({ label, all, value, onChange }: ValueProps<ProviderInfo> & { all: ProviderInfo[] }): ReactNode {
  return (
    <Field label={label}>
      {(control) => (
        <select {...control} value={value.id} onChange={(event) => onChange(all[event.target.selectedIndex] ?? value)}>
          {all.map(({ id, name }) => (
            <option key={id} value={id}>
              {name}
            </option>
          ))}
        </select>
      )}
    </Field>
  );
}

function KeyField({ label, hint, value, onChange }: ValueProps<string>): ReactNode {
  return (
    <Field label={label} hint={hint}>
      {(control) => (
        <input
          {...control}
          type="password"
          autoComplete="off"
          value={value}
          onChange={(event) => onChange(event.target.value)}
        />
      )}
    </Field>
  );
}
