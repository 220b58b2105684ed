import type { Config } from "../../../protocol/config.ts";
import type { Decision, Mode, Reason, Risk } from "../../../protocol/permission.ts";
import type { Boundary } from "../../sandbox/boundary/boundary.ts";
import type { Need } from "../../tools/tool.ts";

export type NeedOf<Kind> = Extract<Need, { kind: Kind }>;

/** What an "always" adds to a conversation. */
export interface Grant {
  key: string;
  /** Completes "Always allow …". */
  scope: string;
}

export type Ruling =
  | { kind: "allow"; decision: Decision }
  | { kind: "deny"; decision: Decision }
  /** With no `grants`, the call must be answered each time. */
  | { kind: "ask"; reasons: Reason[]; risk?: Risk; grants?: Grant[] };

/** All that a ruling depends on besides the call. */
export interface Situation {
  mode: Mode;
  boundary: Boundary;
  config: Pick<Config, "rules" | "sandbox">;
  /** The conversation's network switch. */
  network: boolean;
  /** The keys of the conversation's grants. */
  granted: ReadonlySet<string>;
  /** Whether an effect of the conversation is indeterminate. */
  unresolved: boolean;
}

export function allow(by: Decision["by"], detail: string): Ruling {
  return { kind: "allow", decision: { allowed: true, by, detail } };
}

export function deny(by: Decision["by"], detail: string): Ruling {
  return { kind: "deny", decision: { allowed: false, by, detail } };
}

/** Allows the call if the person has said "always" to all of `grants`, and otherwise asks and offers them. */
export function askUnlessGranted({ granted }: Situation, grants: Grant[], reasons: Reason[] = []): Ruling {
  const missing = grants.filter(({ key }) => !granted.has(key));
  if (missing.length === 0) return allow("always", describeGrants(grants));
  return { kind: "ask", reasons, grants: missing };
}

export function describeGrants(grants: Grant[]): string {
  return new Intl.ListFormat("en").format(new Set(grants.map(({ scope }) => scope)));
}

export function withWhy(text: string, why: string | undefined): string {
  return why ? `${text} The model's reason: ${why}` : text;
}
