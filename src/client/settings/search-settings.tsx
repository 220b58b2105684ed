import { type ReactNode, useState } from "react";
import type { SearchHit, SearchService, SearchStatus } from "../../protocol/web-search.ts";
import { Button } from "../controls/button.tsx";
import { Segments } from "../controls/fields.tsx";
import { Form, FormFailure, TextField } from "../controls/form.tsx";
import { FailureNotice, Notice } from "../controls/notice.tsx";
import { call } from "../state/connection/api.ts";
import { useKept } from "../state/kept.ts";
import { useAction, useLoaded } from "../state/requests.ts";
import { t } from "../text/translate.ts";
import { Sources } from "../views/calls/sources.tsx";

const NAMES: Record<SearchService, string> = { searxng: "SearXNG", brave: "Brave", tavily: "Tavily" };
const TYPES = Object.keys(NAMES) as SearchService[];

const load = (): Promise<SearchStatus> => call("getWebSearch");

export function SearchSettings(): ReactNode {
  const { value, failure } = useLoaded(load);
  return value ? <SearchForm loaded={value} /> : <FailureNotice failure={failure} />;
}

function SearchForm({ loaded }: { loaded: SearchStatus }): ReactNode {
  const [{ config, keyFrom, problem }, setStatus] = useState(loaded);
  const [type, setType] = useState(config?.type ?? "searxng");
  const [url = config?.type === "searxng" ? (config.url ?? "") : "", setUrl] = useKept<string>("searchAddress");
  const [key, setKey] = useState("");
  const action = useAction();
  const current = config?.type === type ? config : undefined;
  const keyHint =
    keyFrom === "stored" ? t("webSearch.keyStored") : keyFrom && t("webSearch.keyFrom", { name: keyFrom });

  function save(): void {
    // What only config.json can set stays, but a key that is typed takes the place of a variable.
    const hosted = key.trim() ? { type, url: current?.url, key } : { ...current, type };
    const body = type === "searxng" ? { type, url: url.trim() } : hosted;
    void action.run(async () => {
      setStatus(await call("saveWebSearch", { body }));
      setUrl(undefined);
      setKey("");
    });
  }

  return (
    <div className="space-y-4">
      <Notice level={problem ? "warning" : "info"}>
        {config ? t(problem ? "webSearch.needsKey" : "webSearch.on", { name: NAMES[config.type] }) : t("webSearch.off")}
      </Notice>

      <Form failure={action.failure} onSubmit={save} className="space-y-4 rounded-xl border bg-surface p-4">
        <Segments
          label={t("webSearch.service")}
          value={type}
          options={TYPES.map((value) => ({ value, label: NAMES[value] }))}
          onChange={(picked) => {
            setType(picked);
            setKey("");
          }}
        />
        {type === "searxng" ? (
          <TextField
            label={t("webSearch.address")}
            hint={t("webSearch.addressHint")}
            name="url"
            inputMode="url"
            required
            value={url}
            onChange={setUrl}
          />
        ) : (
          <TextField
            label={t("webSearch.key")}
            hint={current && keyHint}
            name="key"
            type="password"
            value={key}
            onChange={setKey}
          />
        )}
        <FormFailure />
        <div className="flex gap-2">
          <Button type="submit" tone="primary" disabled={action.busy}>
            {t("common.save")}
          </Button>
          {config && (
            <Button disabled={action.busy} onClick={() => action.run(() => call("removeWebSearch").then(setStatus))}>
              {t("webSearch.remove")}
            </Button>
          )}
        </div>
      </Form>

      {config && !problem && <Trial key={JSON.stringify(config)} />}
    </div>
  );
}

function Trial(): ReactNode {
  const [query, setQuery] = useState("");
  const [hits, setHits] = useState<SearchHit[]>();
  const action = useAction();

  function search(): void {
    setHits(undefined);
    void action.run(() => call("testWebSearch", { body: { query } }).then(setHits));
  }

  return (
    <Form failure={action.failure} onSubmit={search} className="space-y-3">
      <div className="flex items-start gap-2">
        <TextField label={t("webSearch.try")} required maxLength={400} value={query} onChange={setQuery} />
        <Button type="submit" className="mt-6.5" disabled={action.busy}>
          {t("webSearch.search")}
        </Button>
      </div>
      <FormFailure />
      {hits && <Sources sources={hits} />}
      {hits?.length === 0 && <p className="text-muted text-sm">{t("webSearch.nothing")}</p>}
    </Form>
  );
}
