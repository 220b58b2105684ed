import { type ReactNode, useEffect } from "react";
import { Button } from "../controls/button.tsx";
import { Modal } from "../controls/modal.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { closeOverlay, useOverlay } from "../state/navigation.ts";
import { t } from "../text/translate.ts";
import { DeleteDialog, MoveDialog, RenameDialog } from "./list/dialogs.tsx";
import { ImportDialog } from "./list/import-dialog.tsx";
import { Palette } from "./palette/palette.tsx";
import { ShortcutSheet } from "./palette/shortcut-sheet.tsx";
import { runShortcut } from "./palette/shortcuts.ts";

export function Overlays(): ReactNode {
  const overlay = useOverlay();

  useEffect(() => {
    window.addEventListener("keydown", runShortcut);
    return () => window.removeEventListener("keydown", runShortcut);
  }, []);

  switch (overlay?.kind) {
    case "palette":
      return <Palette />;
    case "shortcuts":
      return <ShortcutSheet />;
    case "import":
      return <ImportDialog />;
    case "rename":
      return <RenameDialog conversation={overlay.conversation} onClose={closeOverlay} />;
    case "move":
      return <MoveDialog conversation={overlay.conversation} onClose={closeOverlay} />;
    case "delete":
      return <DeleteDialog conversation={overlay.conversation} onClose={closeOverlay} />;
    case "failure":
      return (
        <Modal title={t("common.failed")} onClose={closeOverlay}>
          <FailureNotice failure={overlay.failure} />
          <Button className="self-end" onClick={closeOverlay}>
            {t("common.close")}
          </Button>
        </Modal>
      );
    default:
      return null;
  }
}
