import { Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { IconButton } from "../../controls/button.tsx";
import { t } from "../../text/translate.ts";
import { defuse } from "../../text/visible.tsx";
import { ConfirmRemoval } from "../routes/parts.tsx";

export function RemoveButton({ name, remove }: { name: string; remove(): Promise<unknown> }): ReactNode {
  const [asking, setAsking] = useState(false);

  return (
    <>
      <IconButton label={t("skills.remove.label", { name: defuse(name) })} onClick={() => setAsking(true)}>
        <Trash2 />
      </IconButton>
      {asking && (
        <ConfirmRemoval
          name={defuse(name)}
          text={t("skills.remove.text")}
          remove={remove}
          onClose={() => setAsking(false)}
        />
      )}
    </>
  );
}
