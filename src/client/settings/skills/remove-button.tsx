import { Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { IconButton } from "../../controls/button.tsx";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { Confirmation, removing } from "../confirming.tsx";

export function RemoveButton({ name, remove }: { name: string; remove(): Promise<unknown> }): ReactNode {
  const [asking, setAsking] = useState(false);

  return (
    <>
      <IconButton label={t("skills.remove.label", { name: defuse(name) })} onClick={() => setAsking(true)}>
        <Trash2 />
      </IconButton>
      {asking && (
        <Confirmation
          {...removing(defuse(name), t("skills.remove.text"))}
          work={remove}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  );
}
