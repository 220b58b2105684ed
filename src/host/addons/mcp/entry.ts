import { z } from "zod";
import { BelayError } from "../../../protocol/failure.ts";
import { explainIssues } from "../../base/config/mistakes.ts";

const Scalar = z.union([z.string(), z.number(), z.boolean()], "expected text in double quotes");
const Seconds = z.number().positive().max(86_400);

/** Other apps' keys that mean nothing here. Approval, above all, is given by Belay's rules alone. */
const IGNORED = ["autoApprove", "alwaysAllow", "trust", "timeout", "description", "name", "source"];

const Entry = z.strictObject({
  type: z.string().optional(),
  transport: z.string().optional(),
  command: z.string().trim().min(1).optional(),
  args: z.array(Scalar).default([]),
  env: z.record(z.string(), Scalar).default({}),
  cwd: z.string().optional(),
  url: z.string().optional(),
  serverUrl: z.string().optional(),
  httpUrl: z.string().optional(),
  headers: z.record(z.string(), Scalar).default({}),
  oauth: z
    .strictObject({
      clientId: z.string().optional(),
      clientSecret: z.string().optional(),
      scope: z.string().optional(),
      callbackPort: z.int().min(1).max(65_535).optional(),
    })
    .default({}),
  disabled: z.boolean().optional(),
  enabled: z.boolean().optional(),
  disabledTools: z.array(z.string()).default([]),
  timeoutSeconds: Seconds.default(120),
  waitSeconds: Seconds.default(10),
});

/** One server of an `mcpServers` block, checked, and with its variables still in it. */
export type Entry = z.infer<typeof Entry> & { kind: "stdio" | "http" | "sse" };
export type RawEntry = Record<string, unknown>;

const KINDS = new Map<string, Entry["kind"]>([
  ["stdio", "stdio"],
  ["local", "stdio"],
  ["http", "http"],
  ["streamablehttp", "http"],
  ["remote", "http"],
  ["sse", "sse"],
]);

export function isOn(raw: RawEntry): boolean {
  return raw.disabled !== true && raw.enabled !== false;
}

export function readEntry(raw: RawEntry): Entry {
  const known = Object.entries(raw).filter(([key, value]) => value !== null && !IGNORED.includes(key));
  const parsed = Entry.safeParse(Object.fromEntries(known), { reportInput: true });
  if (!parsed.success) {
    const { message, hint } = explainIssues(Entry, parsed.error.issues);
    throw badEntry(`${message}.`, hint?.includes("apiKeyEnv") ? 'A key goes in "env" or "headers".' : hint);
  }

  const { command, type = parsed.data.transport, url = parsed.data.serverUrl ?? parsed.data.httpUrl } = parsed.data;
  if (!command === !url) throw badEntry(`It needs either "command" or "url"${command ? ", not both" : ""}.`);

  const implied = command ? "stdio" : "http";
  const kind = type === undefined ? implied : KINDS.get(type.toLowerCase().replace(/[-_\s]/g, ""));
  if (!kind) throw badEntry('type: expected "stdio", "http" or "sse".');
  if ((kind === "stdio") !== Boolean(command)) throw badEntry(`Its type needs "${command ? "url" : "command"}".`);
  return { ...parsed.data, kind, url };
}

export function badEntry(message: string, hint?: string): BelayError {
  return new BelayError({ layer: "config", code: "BAD_MCP_SERVER", message, hint });
}
