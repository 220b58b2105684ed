import { CircleAlert, CircleCheck, CircleMinus, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import { t } from "../../text/translate.ts";

const LOOKS = {
  ok: { Icon: CircleCheck, colour: "text-added" },
  warning: { Icon: TriangleAlert, colour: "text-warning" },
  error: { Icon: CircleAlert, colour: "text-danger" },
  info: { Icon: Info, colour: "text-muted" },
  skipped: { Icon: CircleMinus, colour: "text-faint" },
};

export function StatusIcon({ status, label }: { status: keyof typeof LOOKS; label?: string }): ReactNode {
  const { Icon, colour } = LOOKS[status];
  return <Icon role="img" aria-label={label ?? t(`diagnostics.status.${status}`)} className={`mt-0.5 ${colour}`} />;
}
