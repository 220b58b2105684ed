import type { ReactNode } from "react";
import { t } from "../text/translate.ts";
import { Spinner } from "./button.tsx";

export function Logo({ className }: { className: string }): ReactNode {
  return <img src="/icon.svg" alt="" className={className} />;
}

/** Fades in late, so that a quick load shows no flash. */
export function Loading(): ReactNode {
  return (
    <div
      role="status"
      className="flex flex-1 items-center justify-center gap-2 p-6 text-faint text-sm transition-opacity delay-300 starting:opacity-0"
    >
      <Spinner />
      {t("common.loading")}
    </div>
  );
}

/** Fills the page when there is nothing else to show. */
export function Placeholder({
  title,
  text,
  children,
}: {
  title: string;
  text?: string;
  children?: ReactNode;
}): ReactNode {
  return (
    <div className="mx-auto flex h-full max-w-md flex-col items-center justify-center gap-4 p-6">
      <Logo className="size-10" />
      <h1 className="text-center font-semibold text-xl tracking-tight">{title}</h1>
      {text && <p className="text-center text-muted">{text}</p>}
      {children}
    </div>
  );
}

/** Stands in for a list that has nothing in it. */
export function Empty({ text }: { text: string }): ReactNode {
  return <p className="text-balance p-10 text-center text-faint text-sm">{text}</p>;
}
