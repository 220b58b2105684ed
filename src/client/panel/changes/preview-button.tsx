import { Eye } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../../controls/button.tsx";
import { openFile } from "../../state/open-file.ts";
import { t } from "../../text/translate.ts";

/** For a changed file that has no diff to show, such as a deck. */
export function PreviewButton({ path }: { path: string }): ReactNode {
  return (
    <Button tone="quiet" shape="chip" className="mb-1 ml-1" onClick={() => openFile(path)}>
      <Eye />
      {t("changes.preview")}
    </Button>
  );
}
