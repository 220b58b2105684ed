import { z } from "zod";
import { EXPECTED } from "./fields.ts";

const PATTERN = /^(?:https?:\/\/)?(\*\.)?(\*|\[[\da-f:.]+\]|[^\s/:@*?#[\]\\]+)(?::(\d{1,5}|\*))?(?:\/(.*))?$/i;
const NAME = /^(?:\*|[\w:-]+(?:\.[\w-]+)*)$/;

export interface HostPattern {
  /** In lower case, and an address in its shortest spelling, with no brackets. It may be `*`, or begin with `*.`. */
  name: string;
  /** Absent: every port. */
  port?: number;
  /** Of a range of addresses, as in 10.0.0.0/8. */
  bits?: number;
  /** It was written with a path, and so does not mean the whole host. */
  hasPath: boolean;
}

/** Reads `example.com`, `*.example.com`, `localhost:3000`, `[::1]:3000`, `10.0.0.0/8`, `*` or a URL. */
export function parseHostPattern(text: string): HostPattern | undefined {
  const typed = text.trim().replace(/^[\da-f]*:[\da-f]*:[\da-f:.]*(?=\/|$)/i, "[$&]");
  const [, subdomains = "", host = "", digits = "*", path = ""] = PATTERN.exec(typed) ?? [];
  const name = host === "*" ? host : URL.parse(`http://${host}`)?.hostname.replace(/^\[|\]$|\.$/g, "");
  const port = digits === "*" ? undefined : Number(digits);
  if (!name || !NAME.test(name) || port === 0 || (port ?? 1) > 65_535) return undefined;

  const mostBits = name.includes(":") ? 128 : /^[\d.]+$/.test(name) ? 32 : -1;
  if (/^\d+$/.test(path) && Number(path) <= mostBits) return { name, port, bits: Number(path), hasPath: false };
  return { name: subdomains + name, port, hasPath: /^[^*]/.test(path) };
}

export const HOST_FORMS = "HOST or HOST:PORT, such as example.com, *.example.com, localhost:3000 or 10.0.0.0/8";

/** A pattern that names something: not `*`, and not one page. */
export const NamedHost = z.string().refine(
  (text) => {
    const pattern = parseHostPattern(text);
    return pattern?.hasPath === false && pattern.name !== "*";
  },
  { error: EXPECTED.host, params: { code: "host" } },
);

/** What has passed between a conversation's sandbox and one host. */
export const Contact = z.object({
  host: z.string().describe("With its port, unless that is 80 or 443"),
  connections: z.int(),
  refused: z.int().describe("Connections that were not allowed"),
  sentBytes: z.int(),
  receivedBytes: z.int(),
});
export type Contact = z.infer<typeof Contact>;

/** One for each host, in the order of their first contact. */
export function sumContacts(contacts: Contact[]): Contact[] {
  return Array.from(
    Map.groupBy(contacts, ({ host }) => host),
    ([host, parts]) => {
      const sum = (field: Exclude<keyof Contact, "host">): number => parts.reduce((all, part) => all + part[field], 0);
      return {
        host,
        connections: sum("connections"),
        refused: sum("refused"),
        sentBytes: sum("sentBytes"),
        receivedBytes: sum("receivedBytes"),
      };
    },
  );
}
