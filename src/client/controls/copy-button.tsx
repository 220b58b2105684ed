import { Check, Copy, X } from "lucide-react";
import { type ReactNode, useState } from "react";
import { t } from "../text/translate.ts";
import { IconButton } from "./button.tsx";

const ICONS = { copy: Copy, copied: Check, copyFailed: X };
const FEEDBACK_MS = 1500;

export function CopyButton({ text, label }: { text: string; label?: string }): ReactNode {
  const [state, setState] = useState<keyof typeof ICONS>("copy");
  const Icon = ICONS[state];

  async function copy(): Promise<void> {
    try {
      await navigator.clipboard.writeText(text);
      setState("copied");
    } catch {
      setState("copyFailed");
    }
    setTimeout(() => setState("copy"), FEEDBACK_MS);
  }

  return (
    <IconButton label={state === "copy" && label ? label : t(`common.${state}`)} onClick={copy}>
      <Icon className="size-3.5" />
    </IconButton>
  );
}
