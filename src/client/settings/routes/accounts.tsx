import { type ReactNode, useState } from "react";
import type { AccountInfo, RouteInfo } from "../../../protocol/models.ts";
import { Button } from "../../controls/button.tsx";
import { Form, FormFailure, TextField } from "../../controls/form.tsx";
import { call } from "../../state/connection/api.ts";
import { formatTime } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { Confirmation, removing, useChange } from "../confirming.tsx";
import { Heading } from "../parts.tsx";
import { OrderedList } from "./ordered-list.tsx";

const GATEWAY_HEADERS = ["X-Domain", "X-User-Id"];

export function Accounts({ route: { id, kind: routeKind, accounts } }: { route: RouteInfo }): ReactNode {
  const [name, setName] = useState("");
  const [apiKey, setApiKey] = useState("");
  const [headers, setHeaders] = useState<Record<string, string>>({});
  const [leaving, setLeaving] = useState<AccountInfo>();
  const change = useChange();
  const params = { routeId: id };
  const replaces = accounts.some(({ label, kind }) => label === name.trim() && kind === "stored");

  function add(): void {
    void change.run(async () => {
      const filled = Object.entries(headers).filter(([, value]) => value.trim());
      const body = {
        name,
        replace: replaces,
        apiKey,
        headers: filled.length > 0 ? Object.fromEntries(filled) : undefined,
      };
      await call("addAccount", { params, body });
      setHeaders({});
      setName("");
      setApiKey("");
    });
  }

  return (
    <Form failure={change.failure} onSubmit={add} className="space-y-3">
      <Heading
        title={t("routes.accounts.title")}
        hint={t(accounts.length > 0 ? "routes.accounts.hint" : "routes.accounts.none")}
      />
      <OrderedList
        label={t("routes.accounts.title")}
        items={accounts.map((account) => ({ id: account.label, content: <AccountLine account={account} /> }))}
        onOrder={(labels) => change.run(() => call("orderAccounts", { params, body: { labels } }))}
        onRemove={(label) => setLeaving(accounts.find((account) => account.label === label))}
      />
      {routeKind === "gateway" && (
        <div className="flex gap-3 max-sm:flex-col">
          {GATEWAY_HEADERS.map((header) => (
            <TextField
              key={header}
              name={`headers.${header}`}
              label={t("routes.accounts.header", { header })}
              value={headers[header] ?? ""}
              onChange={(value) => setHeaders({ ...headers, [header]: value })}
            />
          ))}
        </div>
      )}
      <div className="flex gap-3 max-sm:flex-col sm:items-start">
        <TextField name="name" label={t("routes.accounts.name")} value={name} onChange={setName} />
        <TextField name="apiKey" label={t("routes.accounts.key")} type="password" value={apiKey} onChange={setApiKey} />
        <Button type="submit" className="sm:mt-6.5" disabled={change.busy || !apiKey.trim()}>
          {t(replaces ? "routes.accounts.replace" : "routes.accounts.add")}
        </Button>
      </div>
      <FormFailure />
      {leaving && (
        <Confirmation
          {...removing(leaving.label, leaving.kind === "stored" ? t("routes.accounts.removeText") : undefined)}
          work={() => call("removeAccount", { params: { ...params, label: leaving.label } })}
          onClose={() => setLeaving(undefined)}
        />
      )}
    </Form>
  );
}

const HOLDS: Record<string, "spent" | "refused" | "failing"> = { QUOTA: "spent", AUTH: "refused", SERVER: "failing" };

function AccountLine({ account: { label, kind, hasKey, endpoint, hold } }: { account: AccountInfo }): ReactNode {
  const facts = [t(`routes.accounts.${kind}`), endpoint, !hasKey && t("routes.accounts.unset")];
  const why = HOLDS[hold?.reason ?? ""] ?? "limited";

  return (
    <>
      <p>{label}</p>
      <p className="text-faint text-xs">{facts.filter(Boolean).join(" · ")}</p>
      {hold && <p className="text-warning text-xs">{t(`routes.accounts.${why}`, { time: formatTime(hold.until) })}</p>}
    </>
  );
}
