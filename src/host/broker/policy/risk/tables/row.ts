import type { Risk } from "../../../../../protocol/permission.ts";

/** What some commands do. Of the rows that name a command, the first whose conditions hold applies. */
export interface Row {
  /** Leading words, with commas between them. */
  names: string;
  /** Holds if any later argument matches. */
  any?: RegExp;
  /** Holds if every later argument matches. */
  every?: RegExp;
  /** Holds if the later arguments match, with a NUL after each. */
  shape?: RegExp;
  risk: Risk;
  /** Completes a sentence that starts with the name. */
  does: string;
  /** Commands to which this very row applies. The tests run them. */
  examples: string[];
}

type Conditions = Pick<Row, "any" | "every" | "shape">;

export function row(risk: Risk, names: string, does: string, examples: string[], conditions: Conditions = {}): Row {
  return { names, risk, does, examples, ...conditions };
}

export function reads(names: string, examples: string[], conditions?: Conditions): Row {
  return row("read_only", names, "only reads", examples, conditions);
}

/** `under("git", "add, commit")` is "git add, git commit". */
export function under(programs: string, subcommands: string): string {
  return splitNames(programs)
    .flatMap((program) => splitNames(subcommands).map((subcommand) => `${program} ${subcommand}`))
    .join(", ");
}

export function splitNames(names: string): string[] {
  return names.split(/,\s*/);
}
