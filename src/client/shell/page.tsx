import { PanelLeft } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { IconButton } from "../controls/button.tsx";
import { useHost, useOnline } from "../state/host.ts";
import { t } from "../text/translate.ts";
import { useDrawer } from "./navigation.ts";

interface PageProps {
  title?: string;
  /** Goes in the header, after the title. */
  details?: ReactNode;
  children: ReactNode;
}

/** A page's header and its tab title, which counts the conversations that wait for approval. */
export function Page({ title, details, children }: PageProps): ReactNode {
  const online = useOnline();
  const waiting = useHost(({ conversations }) => conversations?.filter(({ state }) => state.waiting > 0).length ?? 0);
  const count = online ? waiting : 0;

  useEffect(() => {
    const parts = [count > 0 && t("list.waitingTitle", { count }), title, t("common.product")];
    document.title = parts.filter(Boolean).join(" · ");
  }, [title, count]);

  return (
    <>
      <header className={`flex h-12 shrink-0 items-center gap-2 px-2 md:pl-5 ${title ? "border-b" : "md:hidden"}`}>
        <IconButton
          label={t("list.open")}
          className="relative md:hidden max-2xl:group-has-data-panel/shell:inline-flex"
          onClick={() => useDrawer.setState(true)}
        >
          <PanelLeft />
          {count > 0 && <span className="absolute top-1 right-1 size-2 rounded-full bg-warning" />}
        </IconButton>
        {title && <h1 className="min-w-0 flex-1 truncate font-medium text-sm">{title}</h1>}
        {details}
      </header>
      {children}
    </>
  );
}
