import { type RefObject, useCallback, useLayoutEffect, useRef, useState } from "react";

const SLACK_PX = 24;
const CLOSED_FOLD = "[aria-expanded=false]:not([aria-haspopup])";

interface Following {
  /** The reader has left the end. */
  away: boolean;
  toEnd(): void;
  /** Call it before scrolling elsewhere. */
  leave(): void;
}

/** Keeps a scroller at its end while its one child grows, for as long as the reader leaves it there. */
export function useFollowing(scroller: RefObject<HTMLElement | null>): Following {
  const [away, setAway] = useState(false);
  const following = useRef(true);
  // On the way to a row the list may touch its end, while rows are measured. That is not the reader's doing.
  const held = useRef(false);

  const toEnd = useCallback(() => {
    following.current = true;
    held.current = false;
    setAway(false);
    scroller.current?.scrollTo({ top: scroller.current.scrollHeight });
  }, [scroller]);

  const leave = useCallback(() => {
    following.current = false;
    held.current = true;
  }, []);

  useLayoutEffect(() => {
    const element = scroller.current;
    if (!element?.firstElementChild) return;

    const attached = new AbortController();
    const options = { signal: attached.signal, passive: true };
    const range = (): number => element.scrollHeight - element.clientHeight;
    let last = { top: 0, range: 0 };

    const observe = (): void => {
      const top = element.scrollTop;
      const atEnd = range() - top <= SLACK_PX;

      // The list also moves by itself when rows are measured, but then its length changes too.
      if (top < last.top && range() === last.range && !atEnd) following.current = false;
      if (atEnd && top >= last.top && !held.current) following.current = true;

      last = { top, range: range() };
      setAway(!following.current && !atEnd);
    };

    const resizes = new ResizeObserver(() => {
      if (following.current) element.scrollTop = element.scrollHeight;
      observe();
    });
    resizes.observe(element);
    resizes.observe(element.firstElementChild);

    const leaveOnWheel = ({ deltaY }: WheelEvent): void => {
      if (deltaY < 0 && element.scrollTop > 0) following.current = false;
    };

    // A row that the reader opens must not slide away under the pointer.
    const leaveOnUnfold = ({ target }: MouseEvent): void => {
      if (target instanceof Element && target.closest(CLOSED_FOLD)) following.current = false;
    };

    const release = (): void => {
      held.current = false;
    };

    for (const type of ["wheel", "pointerdown", "keydown"]) element.addEventListener(type, release, options);
    element.addEventListener("scroll", observe, options);
    element.addEventListener("wheel", leaveOnWheel, options);
    element.addEventListener("click", leaveOnUnfold, options);
    return () => {
      attached.abort();
      resizes.disconnect();
    };
  }, [scroller]);

  return { away, toEnd, leave };
}
