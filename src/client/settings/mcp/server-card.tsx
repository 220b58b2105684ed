import { type ReactNode, useState } from "react";
import type { McpServerInfo, McpState } from "../../../protocol/mcp.ts";
import { Button, buttonClass } from "../../controls/button.tsx";
import { CardToggle } from "../../controls/card-toggle.tsx";
import { Form, FormFailure, TextField } from "../../controls/form.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Switch } from "../../controls/switch.tsx";
import { HostList } from "../../panel/audit/hosts.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction } from "../../state/requests.ts";
import { shortPath } from "../../state/short-path.ts";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { Confirmation, removing } from "../confirming.tsx";
import { JsonField } from "./json-field.tsx";

const TONES: Partial<Record<McpState, string>> = {
  ready: "bg-accent-soft text-accent",
  needs_login: "bg-warning-soft text-warning",
  failed: "bg-danger-soft text-danger",
};

interface CardProps {
  server: McpServerInfo;
  onChange(): void;
}

export function ServerCard({ server, onChange }: CardProps): ReactNode {
  const word = useWords();
  const [open, setOpen] = useState(false);
  const [isRemoving, setRemoving] = useState(false);
  const action = useAction();
  const { name, workspace, state, tools, prompts } = server;
  const error = word(server, "error");
  const params = { name };
  const body = { workspace };
  const change = (work: () => Promise<unknown>): Promise<void> => action.run(() => work().then(onChange));

  const facts = [
    state === "ready" && t("mcp.tools", { count: tools.length }),
    prompts.length > 0 && t("mcp.prompts", { count: prompts.length }),
    server.resources && t("mcp.resources"),
    workspace && t("mcp.from", { path: shortPath(workspace) }),
    server.confined === false && t("mcp.unconfined"),
    server.address,
  ];

  return (
    <li aria-label={name}>
      <div className="flex items-center gap-3 pr-4">
        <CardToggle name={name} facts={facts} open={open} onChange={setOpen}>
          <span className={`shrink-0 rounded-full px-2 py-0.5 text-xs ${TONES[state] ?? "bg-hover text-muted"}`}>
            {t(`mcp.state.${state}`)}
          </span>
        </CardToggle>
        {!workspace && (
          <Switch
            label={t("mcp.turnOn", { name })}
            on={state !== "off"}
            onChange={(enabled) => change(() => call("changeMcpServer", { params, body: { enabled } }))}
          />
        )}
      </div>
      <div className="space-y-2 px-4 pb-3 empty:hidden">
        {error && (
          <p
            className={`whitespace-pre-wrap text-xs wrap-anywhere ${state === "failed" ? "text-danger" : "text-muted"}`}
          >
            {defuse(state === "ready" ? t("mcp.lastError", { error }) : error)}
          </p>
        )}
        {server.ignored.map((note, index) => (
          <p key={note} className="text-muted text-xs">
            {word(server, "ignored", index)}
          </p>
        ))}
        {state === "needs_login" && <SignIn key={error} server={server} />}
        <FailureNotice failure={action.failure} />
      </div>

      {open && (
        <div className="divide-y border-t px-4 *:py-4">
          <div className="flex flex-wrap items-start gap-2">
            <Button disabled={state === "off"} onClick={() => change(() => call("restartMcpServer", { params, body }))}>
              {t("mcp.restart")}
            </Button>
            {server.signedIn === false && state !== "needs_login" && <SignIn key={error} server={server} />}
            {server.signedIn && (
              <Button onClick={() => change(() => call("signOutOfMcpServer", { params, body }))}>
                {t("mcp.signOut")}
              </Button>
            )}
            {!workspace && (
              <Button tone="quiet" className="ml-auto" onClick={() => setRemoving(true)}>
                {t("mcp.remove")}
              </Button>
            )}
          </div>
          {server.hosts.length > 0 && <HostList contacts={server.hosts} />}
          {tools.length > 0 && <ToolList tools={tools} />}
          {prompts.length > 0 && <ToolList tools={prompts.map((prompt) => ({ ...prompt, name: `/${prompt.name}` }))} />}
          {!workspace && <NameForm server={server} onChange={onChange} />}
          {!workspace && <EntryForm server={server} onChange={onChange} />}
        </div>
      )}
      {isRemoving && (
        <Confirmation
          {...removing(name, t("mcp.removeText"))}
          work={() => call("removeMcpServer", { params }).then(onChange)}
          onClose={() => setRemoving(false)}
        />
      )}
    </li>
  );
}

/** A link, since a window that opens after a request is blocked as a pop-up. It also shows where it leads. */
function SignIn({ server: { name, workspace } }: Pick<CardProps, "server">): ReactNode {
  const [url, setUrl] = useState<string>();
  const action = useAction();
  const begin = async (): Promise<void> =>
    setUrl((await call("signInToMcpServer", { params: { name }, body: { workspace } })).url);

  return (
    <div className="space-y-2">
      {url ? (
        <a href={url} target="_blank" rel="noopener noreferrer" className={buttonClass({ tone: "primary" })}>
          {t("mcp.openSignIn", { host: new URL(url).host })}
        </a>
      ) : (
        <Button disabled={action.busy} onClick={() => action.run(begin)}>
          {t("mcp.signIn")}
        </Button>
      )}
      <FailureNotice failure={action.failure} />
    </div>
  );
}

function ToolList({ tools }: Pick<McpServerInfo, "tools">): ReactNode {
  return (
    <dl className="space-y-2">
      {tools.map(({ name, description }) => (
        <div key={name}>
          <dt className="font-mono text-code wrap-anywhere">{name}</dt>
          <dd className="line-clamp-2 text-faint text-xs">{defuse(description)}</dd>
        </div>
      ))}
    </dl>
  );
}

function NameForm({ server: { name }, onChange }: CardProps): ReactNode {
  const [typed, setTyped] = useState(name);
  const action = useAction();
  const rename = (): Promise<void> =>
    call("renameMcpServer", { params: { name }, body: { name: typed } }).then(onChange);

  return (
    <Form failure={action.failure} mainField="name" onSubmit={() => action.run(rename)} className="space-y-3">
      <div className="flex items-start gap-2">
        <TextField
          required
          name="name"
          label={t("mcp.name")}
          hint={t("moreSettings.renameHint")}
          value={typed}
          onChange={setTyped}
        />
        <Button type="submit" className="mt-6.5" disabled={action.busy || typed.trim() === name}>
          {t("moreSettings.rename")}
        </Button>
      </div>
      <FormFailure />
    </Form>
  );
}

function EntryForm({ server: { name, entry }, onChange }: CardProps): ReactNode {
  const [edited, setEdited] = useState<{ json: string; base: typeof entry }>();
  const action = useAction();
  const json = edited?.json ?? JSON.stringify(entry, null, 2);

  function save(): void {
    void action.run(async () => {
      await call("changeMcpServer", { params: { name }, body: { json, base: edited?.base } });
      setEdited(undefined);
      onChange();
    });
  }

  return (
    <Form failure={action.failure} mainField="json" nameOf={() => "json"} onSubmit={save} className="space-y-3">
      <JsonField
        label={t("mcp.entry")}
        hint={t("mcp.entryHint")}
        value={json}
        onChange={(json) => setEdited({ base: entry, ...edited, json })}
      />
      <FormFailure />
      <div className="flex justify-end">
        <Button type="submit" tone="primary" disabled={action.busy || edited === undefined}>
          {t("common.save")}
        </Button>
      </div>
    </Form>
  );
}
