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
