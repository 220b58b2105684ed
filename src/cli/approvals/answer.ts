import { Answer, type ApprovalItem } from "../../protocol/permission.ts";

/** What a typed line means. Nothing if it is unclear: an empty line or a "yes, but…" never allows a call. */
export function parseAnswer(line: string, items: ApprovalItem[]): Answer | undefined {
  const text = line.trim();

  if (/^(y|yes|once)$/i.test(text)) return { choice: "once" };
  const offersAlways = items.some(({ always }) => always);
  if (/^(a|always)$/i.test(text)) return offersAlways ? { choice: "always" } : undefined;
  if (/^(f|folder)$/i.test(text)) return offersAlways ? { choice: "always", for: "folder" } : undefined;

  const denial = text.match(/^(?:n|no|deny)(?:[\s,.:]+(.*))?$/i);
  if (denial) return Answer.safeParse({ choice: "deny", ...(denial[1] && { reason: denial[1] }) }).data;

  if (items.length < 2 || !/^\d[\d\s,]*$/.test(text)) return undefined;
  const picked = text.match(/\d+/g)?.map(Number) ?? [];
  if (picked.some((number) => number < 1 || number > items.length)) return undefined;
  return { choice: "once", except: items.filter((_, place) => !picked.includes(place + 1)).map(({ index }) => index) };
}

export function questionFor(items: ApprovalItem[]): string {
  const keys = ["y", items.some(({ always }) => always) && "a/f", items.length > 1 && "numbers", "n"];
  return `Allow? [${keys.filter(Boolean).join("/")}] `;
}
