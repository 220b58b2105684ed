import type { Diagnostic } from "./diagnostics.ts";

/** Never empty, and in the order given. */
export type Repeats = [Diagnostic, ...Diagnostic[]];

/** Puts those that say the same together, so that one lasting fault does not bury the others. */
export function groupRepeats(diagnostics: Diagnostic[]): Repeats[] {
  const groups = Map.groupBy(diagnostics, ({ layer, code, severity, message, resolved }) =>
    JSON.stringify([layer, code, severity, message, resolved]),
  );
  return [...groups.values()] as Repeats[];
}
