import { PanelLeft } from "lucide-react";
import { type ReactNode, useEffect } from "react";
import { IconButton } from "../controls/button.tsx";
import { useHost, useOnline } from "../state/host.ts";
import { showSidebar, useListLook } from "../state/sidebar.ts";
import { t } from "../text/translate.ts";

interface PageProps {
  title?: string;
  /** Goes in the header, after the title. */
  details?: ReactNode;
  children: ReactNode;
}

/** A page's header and its tab title, which counts the conversations that wait for approval, or else those that run. */
export function Page({ title, details, children }: PageProps): ReactNode {
  const online = useOnline();
  const waiting = useHost(({ conversations }) => conversations?.filter(({ state }) => state.waiting > 0).length ?? 0);
  const whenListed = useListLook((look) => look.hidden) ? "" : "md:hidden";
  const running = useHost(
    ({ conversations }) => conversations?.filter(({ status }) => status === "running").length ?? 0,
  );
  const count = online ? waiting : 0;
  const badge =
    count > 0 ? t("list.waitingTitle", { count }) : online && running > 0 && t("list.runningTitle", { count: running });

  useEffect(() => {
    const parts = [badge, title, t("common.product")];
    document.title = parts.filter(Boolean).join(" · ");
  }, [title, badge]);

  return (
    <>
      <header
        className={`flex h-12 shrink-0 items-center gap-1 px-2 sm:gap-2 md:pl-5 ${title ? "border-b" : whenListed}`}
      >
        <IconButton
          label={t("list.open")}
          className={`relative max-2xl:group-has-data-panel/shell:inline-flex ${whenListed}`}
          onClick={showSidebar}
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
