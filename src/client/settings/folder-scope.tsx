import { type ReactNode, useState } from "react";
import type { Status } from "../../protocol/api.ts";
import { usePickedFolder } from "../composer/addon-commands.ts";
import { TrustPrompt } from "../composer/trust/trust-prompt.tsx";
import { t } from "../text/translate.ts";
import { FolderPicker } from "../views/folder-picker.tsx";

interface Scope {
  folder: string | undefined;
  recent: string[];
  onChange(folder: string | undefined): void;
}

export function useFolderScope({ recentFolders: recent }: Status): Scope {
  const [folder, onChange] = useState<string | undefined>(usePickedFolder() ?? recent[0]);
  return { folder, recent, onChange };
}

/** Heads a settings page that also lists what a folder brings: which folder, and whether it is trusted. */
export function FolderScope({ folder, recent, onChange }: Scope): ReactNode {
  return (
    <div className="space-y-2">
      <div className="flex items-center gap-2 text-muted text-sm">
        <span className="shrink-0">{t("skills.inFolder")}</span>
        <FolderPicker value={folder} recent={recent} onChange={onChange} />
      </div>
      {folder && <TrustPrompt folder={folder} always />}
    </div>
  );
}
