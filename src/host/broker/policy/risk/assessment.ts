import type { Risk } from "../../../../protocol/permission.ts";
import type { Text } from "../../../../protocol/phrases/fill.ts";
import { distinct, say } from "../../../../protocol/phrases/say.ts";

const MILDEST_FIRST: Risk[] = ["read_only", "changing", "unknown", "destructive"];

export interface Finding {
  risk: Risk;
  /** One sentence, for a person. */
  text: Text;
  /** Set where the risk is unknown only because a program does whatever its project or its author wrote. */
  usual?: true;
}

export interface Assessment {
  /** That of the gravest finding. */
  risk: Risk;
  /** Why it is more than read-only, the gravest first. */
  reasons: Text[];
}

/** What some commands or SQL statements do. Of the rows for one subject, the first whose conditions hold applies. */
export interface Row<Subject> extends Conditions {
  subject: Subject;
  risk: Risk;
  /** Completes a sentence about the subject. */
  does: Text;
  /** Those to which this very row applies. The tests run them. */
  examples: string[];
  usual?: true;
}

/** Tests of the arguments after a command's name. A statement counts as one argument. */
interface Conditions {
  any?: RegExp;
  every?: RegExp;
  /** Matches them all together, with a NUL after each. */
  shape?: RegExp;
  /** For SQL: what must not stand outside brackets. */
  lacks?: RegExp;
}

type RowMaker = <Subject>(subject: Subject, does: Text, examples: string[], when?: Conditions) => Row<Subject>;

export const destroys = rowsOf("destructive");
export const changes = rowsOf("changing");
export const doubts = rowsOf("unknown");

/** For commands whose risk is unknown, but whose name says what they are for. */
export function runs<Subject>(subject: Subject, does: Text, examples: string[]): Row<Subject> {
  return { ...doubts(subject, does, examples), usual: true };
}

export function reads<Subject>(subject: Subject, examples: string[], when?: Conditions): Row<Subject> {
  return rowsOf("read_only")(subject, say("risks.onlyReads"), examples, when);
}

function rowsOf(risk: Risk): RowMaker {
  return (subject, does, examples, when) => ({ subject, risk, does, examples, ...when });
}

export function holds({ any, every, shape }: Conditions, args: string[]): boolean {
  if (any) return args.some((arg) => any.test(arg));
  if (every) return args.every((arg) => every.test(arg));
  return shape?.test(args.map((arg) => `${arg}\0`).join("")) ?? true;
}

export function assess(findings: Finding[]): Assessment {
  const sorted = findings.toSorted((a, b) => MILDEST_FIRST.indexOf(b.risk) - MILDEST_FIRST.indexOf(a.risk));
  const reasons = sorted.filter(({ risk }) => risk !== "read_only").map(({ text }) => text);
  return { risk: sorted[0]?.risk ?? "read_only", reasons: distinct(reasons) };
}

export function unknown(text: Text): Finding {
  return { risk: "unknown", text };
}

/** For a risk that an "always" can cover. */
export function describeRisk(risk: Risk): Text {
  return say(risk === "read_only" ? "approvals.readOnly" : "approvals.nonDestructive");
}

/** Foreign text inside a sentence: on one line, and short. */
export function quote(text: string, maxLength = 60): string {
  const line = text.trim().replace(/\r?\n/g, " ⏎ ");
  return `\`${line.length > maxLength ? `${line.slice(0, maxLength).toWellFormed()}…` : line}\``;
}
