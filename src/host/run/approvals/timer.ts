/** A longer delay would overflow Node's timer, which then fires at once. */
const MAX_DELAY_MS = 2 ** 31 - 1;

/** A limit of null is never reached. Returns the function that cancels the timer. */
export function startTimer(seconds: number | null, onEnd: () => void): () => void {
  const timer = seconds === null ? undefined : setTimeout(onEnd, Math.min(seconds * 1000, MAX_DELAY_MS));
  return () => clearTimeout(timer);
}
