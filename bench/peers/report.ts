import { median } from "../figures.ts";
import type { Measure, Peer } from "./measures.ts";

export const TITLES = { belay: "Belay", pi: "Pi", dsh: "DeepSeek Harness", opencode: "opencode" };

export type Name = keyof typeof TITLES;
export type Samples = Partial<Record<Name, number[]>>;

/** The table is Markdown, and is printed row by row. */
export function heading(names: Name[]): string {
  const titles = ["Measure", ...names.map((name) => TITLES[name]), "Belay's ratio, and its target"];
  return `${line(titles)}\n${line(titles.map(() => "---"))}`;
}

/** A target whose peer was left out is neither met nor missed. */
export function judge(measure: Measure, names: Name[], samples: Samples): { row: string; missed: boolean } {
  const ratios = names
    .filter((name): name is Peer => name !== "belay")
    .map((peer) => {
      const ratio = median(samples.belay ?? []) / median(samples[peer] ?? []);
      const target = measure.targets[peer];
      const missed = target !== undefined && !(ratio <= target);
      const verdict = target === undefined ? "" : ` (≤ ${target.toFixed(1)}: ${missed ? "MISSED" : "met"})`;
      return { missed, text: `${ratio.toFixed(2)} × ${TITLES[peer]}${verdict}` };
    });

  const figures = names.map((name) => describe(samples[name] ?? [], measure.unit));
  return {
    row: line([measure.title, ...figures, ratios.map(({ text }) => text).join(", ")]),
    missed: ratios.some(({ missed }) => missed),
  };
}

function describe(values: number[], unit: string): string {
  const show = (value: number): string => value.toFixed(median(values) < 50 ? 1 : 0);
  return `${show(median(values))} ${unit} (${show(Math.min(...values))}–${show(Math.max(...values))})`;
}

function line(cells: string[]): string {
  return `| ${cells.join(" | ")} |`;
}
