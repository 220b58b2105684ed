import { type ComponentProps, type ReactNode, useImperativeHandle, useLayoutEffect, useRef } from "react";

const GROWS_BY_ITSELF = CSS.supports("field-sizing", "content");

/** A text area as tall as its text, within the least and greatest height of its classes. */
export function GrowingField({ ref, className, ...rest }: ComponentProps<"textarea">): ReactNode {
  const field = useRef<HTMLTextAreaElement>(null);
  useImperativeHandle(ref, () => field.current as HTMLTextAreaElement, []);

  // biome-ignore lint/correctness/useExhaustiveDependencies: the text says when to measure
  useLayoutEffect(() => {
    const element = field.current;
    if (GROWS_BY_ITSELF || !element) return;

    resize(element);
    // A new width wraps the text anew. A height that is set inside the observer's own call counts as a loop.
    const observer = new ResizeObserver(() => requestAnimationFrame(() => resize(element)));
    observer.observe(element);
    return () => observer.disconnect();
  }, [rest.value]);

  return <textarea ref={field} rows={1} className={`field-sizing-content resize-none ${className}`} {...rest} />;
}

function resize(element: HTMLTextAreaElement): void {
  const { style, scrollTop, offsetHeight } = element;
  if (offsetHeight === 0) return;

  // The margin holds its place while it is measured, or what scrolls beside it would jump.
  style.marginBottom = `${offsetHeight}px`;
  style.height = "auto";
  style.height = `${element.scrollHeight + element.offsetHeight - element.clientHeight}px`;
  style.marginBottom = "";
  element.scrollTop = scrollTop;
}
