import { Dialog } from "@base-ui/react/dialog";
import { type ReactNode, useRef } from "react";
import { useDrawer } from "../state/navigation.ts";
import { useListLook } from "../state/sidebar.ts";
import { t } from "../text/translate.ts";
import { Banners } from "./banners.tsx";
import { Overlays } from "./overlays.tsx";
import { Sidebar } from "./sidebar.tsx";

export function Shell({ children }: { children: ReactNode }): ReactNode {
  const main = useRef<HTMLElement>(null);
  const drawerOpen = useDrawer();
  const hidden = useListLook((look) => look.hidden);

  return (
    <div className="group/shell isolate flex h-full">
      <button
        type="button"
        className="popup fixed top-2 left-2 z-10 px-3 py-2 text-sm not-focus:sr-only"
        onClick={() => main.current?.focus()}
      >
        {t("common.skip")}
      </button>
      <div
        className={`hidden w-66 shrink-0 border-r max-2xl:group-has-data-panel/shell:hidden ${hidden ? "" : "md:block"}`}
      >
        <Sidebar />
      </div>

      <Dialog.Root open={drawerOpen} onOpenChange={(open) => useDrawer.setState(open)}>
        <Dialog.Portal>
          <Dialog.Backdrop className="fixed inset-0 bg-scrim" />
          <Dialog.Popup aria-label={t("list.title")} className="fixed inset-y-0 left-0 w-76 shadow-popup outline-none">
            <Sidebar />
          </Dialog.Popup>
        </Dialog.Portal>
      </Dialog.Root>

      <main ref={main} tabIndex={-1} className="outline-none flex min-w-0 flex-1 flex-col">
        <Banners />
        {children}
      </main>
      <Overlays />
    </div>
  );
}
