import type { ReactNode } from "react";

/** A card of settings that belong together. */
export function Group({ title, text, children }: { title: string; text: string; children: ReactNode }): ReactNode {
  return (
    <section className="space-y-3 rounded-xl border bg-surface p-4">
      <div>
        <h3 className="font-medium">{title}</h3>
        <p className="text-muted text-sm">{text}</p>
      </div>
      {children}
    </section>
  );
}

export function Heading({ title, hint }: { title: string; hint: string }): ReactNode {
  return (
    <div>
      <h4 className="font-medium text-sm">{title}</h4>
      <p className="mt-0.5 text-faint text-xs">{hint}</p>
    </div>
  );
}
