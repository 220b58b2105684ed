import type { Risk } from "../../../../protocol/permission.ts";

const MILDEST_FIRST: Risk[] = ["read_only", "changing", "unknown", "destructive"];

export interface Finding {
  risk: Risk;
  /** One sentence, for a person. */
  text: string;
}

export interface Assessment {
  /** That of the gravest finding. */
  risk: Risk;
  /** Why it is more than read-only, the gravest first. */
  reasons: string[];
}

export function assess(findings: Finding[]): Assessment {
  const sorted = findings.toSorted((a, b) => MILDEST_FIRST.indexOf(b.risk) - MILDEST_FIRST.indexOf(a.risk));
  const reasons = sorted.filter(({ risk }) => risk !== "read_only").map(({ text }) => text);
  return { risk: sorted[0]?.risk ?? "read_only", reasons: [...new Set(reasons)] };
}

export function unknown(text: string): Finding {
  return { risk: "unknown", text };
}

/** Foreign text inside a sentence: on one line, and short. */
export function quote(text: string, maxLength = 60): string {
  const line = text.trim().replace(/\r?\n/g, " ⏎ ");
  return `\`${line.length > maxLength ? `${line.slice(0, maxLength).toWellFormed()}…` : line}\``;
}
