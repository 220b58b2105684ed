import type { ReactNode } from "react";
import { Button } from "../../controls/button.tsx";
import { Modal } from "../../controls/modal.tsx";
import { closeOverlay } from "../../state/navigation.ts";
import { t } from "../../text/translate.ts";
import { Keys } from "./keys.tsx";
import { SHORTCUTS } from "./shortcuts.ts";

const ALL = {
  ...SHORTCUTS,
  send: { keys: "Enter" },
  steer: { keys: "Mod+Enter" },
  newLine: { keys: "Shift+Enter" },
  recall: { keys: "ArrowUp" },
  close: { keys: "Escape" },
};

export function ShortcutSheet(): ReactNode {
  return (
    <Modal title={t("palette.shortcut.help")} onClose={closeOverlay}>
      <dl className="divide-y text-sm">
        {Object.entries(ALL).map(([name, { keys }]) => (
          <div key={name} className="flex items-center justify-between gap-4 py-1.5">
            <dt>{t(`palette.shortcut.${name as keyof typeof ALL}`)}</dt>
            <dd>
              <Keys keys={keys} />
            </dd>
          </div>
        ))}
      </dl>
      <Button className="self-end" onClick={closeOverlay}>
        {t("common.close")}
      </Button>
    </Modal>
  );
}
