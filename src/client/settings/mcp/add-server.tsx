import { type ReactNode, useState } from "react";
import { Button } from "../../controls/button.tsx";
import { Segments } from "../../controls/fields.tsx";
import { Form, FormFailure, TextField } from "../../controls/form.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { readCommandLine } from "./command-line.ts";
import { JsonField } from "./json-field.tsx";

const WAYS = ["command", "url", "json"] as const;
const EXAMPLES = { command: "npx -y @modelcontextprotocol/server-filesystem ~/notes", url: "https://example.com/mcp" };
const EMPTY = { name: "", command: "", url: "", json: "" };

type Way = (typeof WAYS)[number];

export function AddServer({ onAdded }: { onAdded(): void }): ReactNode {
  const [way, setWay] = useState<Way>("command");
  // Not kept over a reload: a command, an address and a block often hold a key.
  const [typed, setTyped] = useState(EMPTY);
  const [sentWay, setSentWay] = useState(way);
  const action = useAction();

  const field = (key: keyof typeof EMPTY): { name: string; value: string; onChange(value: string): void } => ({
    name: key,
    value: typed[key],
    onChange: (value) => setTyped({ ...typed, [key]: value }),
  });

  function add(): void {
    setSentWay(way);
    void action.run(async () => {
      await call("addMcpServers", { body: { json: way === "json" ? typed.json : toBlock(way, typed) } });
      setTyped(EMPTY);
      onAdded();
    });
  }

  return (
    <Form
      failure={sentWay === way ? action.failure : undefined}
      mainField={way}
      nameOf={(path) => (way === "json" ? way : path)}
      aria-label={t("mcp.add")}
      onSubmit={add}
      className="space-y-4 rounded-xl border bg-surface p-4"
    >
      <div className="flex flex-wrap items-center justify-between gap-3">
        <h3 className="font-medium">{t("mcp.add")}</h3>
        <Segments<Way>
          label={t("mcp.how")}
          value={way}
          options={WAYS.map((value) => ({ value, label: t(`mcp.ways.${value}`) }))}
          onChange={setWay}
        />
      </div>
      {way === "json" ? (
        <JsonField label={t("mcp.json")} hint={t("mcp.jsonHint")} {...field("json")} />
      ) : (
        <>
          <TextField label={t("mcp.name")} required {...field("name")} />
          <TextField
            label={t(`mcp.${way}`)}
            hint={t(`mcp.${way}Hint`)}
            placeholder={EXAMPLES[way]}
            required
            {...field(way)}
          />
        </>
      )}
      <FormFailure />
      <div className="flex justify-end">
        <Button type="submit" tone="primary" disabled={action.busy}>
          {t("mcp.addButton")}
        </Button>
      </div>
    </Form>
  );
}

function toBlock(way: Way, { name, command, url }: typeof EMPTY): string {
  const entry = way === "url" ? { url: url.trim() } : readCommandLine(command);
  return JSON.stringify({ mcpServers: { [name.trim()]: entry } });
}
