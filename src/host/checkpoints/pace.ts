import { setImmediate } from "node:timers/promises";

const SLICE_MS = 12;

let sliceEnd = 0;

/**
 * Awaited in long loops, so that other work gets a turn. The loops themselves use synchronous file calls, which are
 * several times quicker.
 */
export async function pace(): Promise<void> {
  if (performance.now() < sliceEnd) return;

  await setImmediate();
  sliceEnd = performance.now() + SLICE_MS;
}
