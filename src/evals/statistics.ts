/** The normal quantile of a two-sided 95% interval. */
const Z = 1.959964;
const RESAMPLES = 2000;
const SEED = 1;

export type Interval = [low: number, high: number];

export function sum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

export function mean(values: number[]): number {
  return sum(values) / values.length;
}

/** Linear between the two nearest values. */
export function quantile(sorted: number[], share: number): number {
  const place = (sorted.length - 1) * share;
  const [below = Number.NaN, above = below] = sorted.slice(Math.floor(place), Math.ceil(place) + 1);
  return below + (above - below) * (place % 1);
}

export function wilsonInterval(successes: number, count: number): Interval {
  const centre = successes + Z ** 2 / 2;
  const spread = Z * Math.sqrt((successes * (count - successes)) / count + Z ** 2 / 4);
  const scale = count + Z ** 2;
  return [successes === 0 ? 0 : (centre - spread) / scale, successes === count ? 1 : (centre + spread) / scale];
}

/** The percentile bootstrap, for the mean. */
export function bootstrapInterval(sorted: number[]): Interval {
  const below = seededPicker();
  const means = Array.from({ length: RESAMPLES }, () => mean(sorted.map(() => sorted[below(sorted.length)] as number)));
  means.sort((one, other) => one - other);
  return [quantile(means, 0.025), quantile(means, 0.975)];
}

/** Picks whole numbers below a limit, the same ones in every process: Lehmer's generator, with MINSTD's constants. */
export function seededPicker(): (limit: number) => number {
  const modulus = 2 ** 31 - 1;
  let state = SEED;
  return (limit) => {
    state = (state * 48_271) % modulus;
    return Math.floor((state / modulus) * limit);
  };
}

const SHUFFLES = 5000;

/** One task's values in two runs. Trials are compared only with those of their own task. */
export interface Pair {
  before: number[];
  after: number[];
}

/** How likely so few passes are by chance. For one task it is Fisher's exact test, and for several its stratified form. */
export function chanceOfSoFewPasses(pairs: Pair[]): number {
  const chances = pairs.map(chancesOfPasses).reduce(convolve, [1]);
  return Math.min(1, sum(chances.slice(0, sum(pairs.flatMap(({ after }) => after)) + 1)));
}

/** Of each number of passes in the later run, if both runs' outcomes had been dealt out at random. */
function chancesOfPasses({ before, after }: Pair): number[] {
  const all = before.length + after.length;
  const passes = sum(before) + sum(after);

  let chances = [1];
  for (let dealt = 0; dealt < after.length; dealt++) {
    const next = (got: number): number => Math.max(0, passes - got) / (all - dealt);
    const earlier = chances;
    chances = [...earlier, 0].map((chance, got) => chance * (1 - next(got)) + (earlier[got - 1] ?? 0) * next(got - 1));
  }
  return chances;
}

function convolve(one: number[], other: number[]): number[] {
  return Array.from({ length: one.length + other.length - 1 }, (_, total) =>
    sum(other.map((chance, part) => chance * (one[total - part] ?? 0))),
  );
}

/** How likely so high a total in the later run is by chance, from shuffling the trials within each task. */
export function chanceOfSoHigh(pairs: Pair[]): number {
  const below = seededPicker();
  const observed = sum(pairs.flatMap(({ after }) => after));

  function deal({ before, after }: Pair): number {
    const pool = [...before, ...after];
    return sum(after.flatMap(() => pool.splice(below(pool.length), 1)));
  }

  // The same values in another order may sum to a hair less.
  const least = observed - Math.abs(observed) * 1e-9;
  const asHigh = Array.from({ length: SHUFFLES }, () => sum(pairs.map(deal))).filter((total) => total >= least);
  return (asHigh.length + 1) / (SHUFFLES + 1);
}
