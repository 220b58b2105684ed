import { type ReactNode, type SubmitEvent, useState } from "react";
import type { ProviderInfo, RouteInfo } from "../../../protocol/models.ts";
import { Button, Spinner } from "../../controls/button.tsx";
import { Field } from "../../controls/fields.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { t } from "../../text/translate.ts";
import { type ModelChoice, ModelList } from "./model-list.tsx";
import { TextField, useChange } from "./parts.tsx";

interface AddFormProps {
  /** All of one kind. */
  providers: ProviderInfo[];
  routes: RouteInfo[];
  onSaved(route: RouteInfo): void;
}

export function AddForm({ providers, ...rest }: AddFormProps): ReactNode {
  const [provider, setProvider] = useState(providers[0]);
  if (!provider) return null;

  return (
    <>
      <Field label={t(provider.kind === "hosted" ? "routes.provider" : "routes.serverKind")}>
        {(control) => (
          <select
            {...control}
            value={provider.id}
            onChange={(event) => setProvider(providers[event.target.selectedIndex])}
          >
            {providers.map(({ id, name }) => (
              <option key={id} value={id}>
                {name}
              </option>
            ))}
          </select>
        )}
      </Field>
      <Details key={provider.id} provider={provider} {...rest} />
    </>
  );
}

function Details({
  provider,
  routes,
  onSaved,
}: { provider: ProviderInfo } & Omit<AddFormProps, "providers">): ReactNode {
  const [name, setName] = useState(provider.id);
  const [baseUrl, setBaseUrl] = useState(provider.baseUrl ?? "");
  const [apiKey, setApiKey] = useState("");
  const [choice, setChoice] = useState<ModelChoice>({ models: [], modelDetails: [] });
  const change = useChange();

  const { api, preset, keyVariable: variable } = provider;
  const isServer = provider.kind === "server";
  const address = { api, preset, baseUrl: baseUrl.trim(), apiKey };
  const existing = routes.find(({ id }) => id === name.trim());
  const isComplete = isServer ? address.baseUrl && name.trim() && !existing : apiKey.trim();
  const storedAccount = existing?.accounts.find(({ kind }) => kind === "stored")?.label ?? null;
  const hostedHint = storedAccount
    ? t("routes.replacesKey", { name: storedAccount })
    : variable && t("routes.keyVariable", { variable });

  function save(event: SubmitEvent): void {
    event.preventDefault();
    const body = isServer
      ? { ...address, ...choice, base: { configured: false } }
      : { apiKey, base: { storedAccount } };
    void change.run(async () => onSaved(await call("saveRoute", { params: { routeId: name.trim() }, body })));
  }

  return (
    <form onSubmit={save} className="space-y-4">
      {isServer && (
        <div className="flex gap-4 max-sm:flex-col">
          <TextField label={t("routes.address")} inputMode="url" value={baseUrl} onChange={setBaseUrl} />
          <TextField label={t("routes.name")} hint={existing && t("routes.taken")} value={name} onChange={setName} />
        </div>
      )}
      <TextField
        label={t(isServer ? "routes.optionalKey" : "routes.key")}
        hint={isServer ? undefined : hostedHint}
        type="password"
        value={apiKey}
        onChange={setApiKey}
      />
      {isServer && <ModelList search={address} hasCatalogue={Boolean(preset)} choice={choice} onChange={setChoice} />}
      <FailureNotice failure={change.failure} />
      <div className="flex items-center justify-end gap-3">
        {change.busy && <Spinner />}
        <Button type="submit" tone="primary" disabled={change.busy || !isComplete}>
          {t(change.busy ? "routes.saving" : "routes.save")}
        </Button>
      </div>
    </form>
  );
}
