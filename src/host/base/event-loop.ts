const SLICE_MS = 8;

const waiting: (() => void)[] = [];
let sliceEnd: number | undefined;

/**
 * Awaited between the steps of long work, which may then use synchronous calls. All such work shares one slice of each
 * pass of the event loop and takes turns, so the loop's delay does not grow with how much of it there is.
 */
export async function yieldToEventLoop(): Promise<void> {
  if (waiting.length === 0 && hasTime()) return;

  await new Promise<void>((resolve) => {
    waiting.push(resolve);
    setImmediate(releaseOne);
  });
}

function releaseOne(): void {
  if (hasTime()) waiting.shift()?.();
  else setImmediate(releaseOne);
}

function hasTime(): boolean {
  if (sliceEnd === undefined) {
    sliceEnd = performance.now() + SLICE_MS;
    setImmediate(() => {
      sliceEnd = undefined;
    });
  }
  return performance.now() < sliceEnd;
}
