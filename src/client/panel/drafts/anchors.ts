import type { LineComment } from "../../../protocol/drafts.ts";
import type { Line } from "../../views/diff/patch.ts";

type Quoted = Pick<Line, "sign" | "before" | "after" | "text">;

/** Where quoted lines stand in a patch that may have changed since: the nearest place that reads the same. */
export function locate(quoted: Quoted[], lines: Line[]): Line[] | undefined {
  const [first] = quoted;
  const distance = ([line]: Line[]): number => Math.abs(numberOf(line) - numberOf(first));
  // A line that was added is only context once that part has been applied.
  const isSame = (one: Quoted, other?: Line): boolean =>
    one.text === other?.text && (one.sign === "-") === (other.sign === "-");

  return lines
    .flatMap((_, start) =>
      quoted.every((line, offset) => isSame(line, lines[start + offset]))
        ? [lines.slice(start, start + quoted.length)]
        : [],
    )
    .sort((one, other) => distance(one) - distance(other))[0];
}

/** In the draft's file, unless all of them were removed from it. */
export function spanOf(lines: Quoted[]): Pick<LineComment, "side" | "fromLine" | "line"> {
  const kept = lines.flatMap(({ after }) => after ?? []);
  const numbers = kept.length > 0 ? kept : lines.flatMap(({ before }) => before ?? []);
  const [first, last = 1] = [numbers[0], numbers.at(-1)];
  return { side: kept.length > 0 ? "new" : "old", fromLine: first === last ? undefined : first, line: last };
}

function numberOf(line?: Quoted): number {
  return line?.after ?? line?.before ?? 0;
}
