import { type ReactNode, useCallback, useLayoutEffect, useRef } from "react";
import { useLoaded } from "../../state/requests.ts";

/** MathML needs no fonts or styles. KaTeX makes no link and loads no image unless it is told to trust. */
const OPTIONS = { output: "mathml", throwOnError: true, strict: false, maxSize: 20 } as const;

/** Shows the TeX itself until the typesetter is there, and if that cannot read it. */
export function Formula({ tex, display }: { tex: string; display: boolean }): ReactNode {
  const { value: katex } = useLoaded(useCallback(async () => (await import("katex")).default, []));
  const holder = useRef<HTMLSpanElement>(null);

  useLayoutEffect(() => {
    if (!holder.current) return;
    holder.current.textContent = tex;
    try {
      katex?.render(tex, holder.current, { ...OPTIONS, displayMode: display });
    } catch {
      holder.current.textContent = tex;
    }
  }, [katex, tex, display]);

  return <span ref={holder} title={tex} className={display ? "block overflow-x-auto py-1" : undefined} />;
}
