import { type ReactNode, useState } from "react";
import type { ProviderInfo, RouteInfo } from "../../../protocol/models.ts";
import { Button, Spinner } from "../../controls/button.tsx";
import { Field } from "../../controls/fields.tsx";
import { Form, FormFailure, TextField } from "../../controls/form.tsx";
import { call } from "../../state/connection/api.ts";
import { useKept } from "../../state/kept.ts";
import { t } from "../../text/translate.ts";
import { useChange } from "../confirming.tsx";
import { type ModelChoice, ModelList } from "./model-list.tsx";

interface AddFormProps {
  /** All of one kind. */
  providers: ProviderInfo[];
  routes: RouteInfo[];
  onSaved(route: RouteInfo): void;
}

export function AddForm({ providers, ...rest }: AddFormProps): ReactNode {
  const [pickedId, setPickedId] = useKept<string>("newRoute");
  const provider = providers.find(({ id }) => id === pickedId) ?? providers[0];
  if (!provider) return null;

  return (
    <>
      <Field label={t(provider.kind === "hosted" ? "routes.provider" : "routes.serverKind")}>
        {(control) => (
          <select {...control} value={provider.id} onChange={(event) => setPickedId(event.target.value)}>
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

/** All but the key, which is never kept. */
interface Typed {
  name: string;
  baseUrl: string;
  choice: ModelChoice;
}

function Details({
  provider,
  routes,
  onSaved,
}: { provider: ProviderInfo } & Omit<AddFormProps, "providers">): ReactNode {
  const blank = { name: provider.id, baseUrl: provider.baseUrl ?? "", choice: { models: [], modelDetails: [] } };
  const [typed = blank, setTyped] = useKept<Typed>(`newRoute.${provider.id}`);
  const { name, baseUrl, choice } = typed;
  const set = (part: Partial<Typed>): void => setTyped({ ...typed, ...part });
  const [apiKey, setApiKey] = useState("");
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

  function save(): void {
    const body = isServer
      ? { ...address, ...choice, base: { configured: false } }
      : { apiKey, base: { storedAccount } };
    void change.run(async () => {
      onSaved(await call("saveRoute", { params: { routeId: name.trim() }, body }));
      setTyped(undefined);
    });
  }

  return (
    <Form failure={change.failure} onSubmit={save} className="space-y-4">
      {isServer && (
        <div className="flex gap-4 max-sm:flex-col">
          <TextField
            label={t("routes.address")}
            name="baseUrl"
            inputMode="url"
            value={baseUrl}
            onChange={(baseUrl) => set({ baseUrl })}
          />
          <TextField
            label={t("routes.name")}
            hint={existing && t("routes.taken")}
            name="route"
            value={name}
            onChange={(name) => set({ name })}
          />
        </div>
      )}
      <TextField
        label={t(isServer ? "routes.optionalKey" : "routes.key")}
        hint={isServer ? undefined : hostedHint}
        name="apiKey"
        type="password"
        value={apiKey}
        onChange={setApiKey}
      />
      {isServer && (
        <ModelList
          search={address}
          hasCatalogue={Boolean(preset)}
          choice={choice}
          onChange={(choice) => set({ choice })}
        />
      )}
      <FormFailure />
      <div className="flex items-center justify-end gap-3">
        {change.busy && <Spinner />}
        <Button type="submit" tone="primary" disabled={change.busy || !isComplete}>
          {t(change.busy ? "routes.saving" : "routes.save")}
        </Button>
      </div>
    </Form>
  );
}
