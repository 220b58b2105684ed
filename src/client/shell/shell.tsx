import { Dialog } from "@base-ui/react/dialog";
import { ShieldOff, WifiOff } from "lucide-react";
import type { ReactNode } from "react";
import { FailureNotice } from "../controls/notice.tsx";
import { useHost, useOnline } from "../state/host.ts";
import { t } from "../text/translate.ts";
import { useDrawer } from "./navigation.ts";
import { Sidebar } from "./sidebar.tsx";

const BANNER = "flex items-center justify-center gap-2 border-b px-4 py-2 text-sm";

export function Shell({ children }: { children: ReactNode }): ReactNode {
  const drawerOpen = useDrawer();

  return (
    <div className="group/shell isolate flex h-full">
      <div className="hidden w-66 shrink-0 border-r md:block max-2xl:group-has-data-panel/shell:hidden">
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

      <main className="flex min-w-0 flex-1 flex-col">
        <Banners />
        {children}
      </main>
    </div>
  );
}

function Banners(): ReactNode {
  const online = useOnline();
  const status = useHost((host) => host.status);

  return (
    <>
      {!online && (
        <div role="alert" className={`${BANNER} bg-danger-soft`}>
          <WifiOff className="text-danger" />
          {t("connection.lost")}
        </div>
      )}
      {status?.sandbox.kind === "none" && (
        <div role="note" className={`${BANNER} bg-warning-soft`}>
          <ShieldOff className="text-warning" />
          <span>
            {t("connection.unconfined")} <span className="text-muted max-sm:hidden">{status.sandbox.reason}</span>
          </span>
        </div>
      )}
      {status?.configFailure && (
        <div className="column pt-3">
          <FailureNotice failure={status.configFailure} />
        </div>
      )}
    </>
  );
}
