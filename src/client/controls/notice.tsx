import { CircleAlert, Info, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";
import type { Failure } from "../../protocol/failure.ts";
import { t } from "../text/translate.ts";
import { defuse } from "../text/visible.tsx";
import { useWords } from "../text/words.ts";

const LEVELS = {
  info: { Icon: Info, box: "bg-hover", icon: "text-muted" },
  warning: { Icon: TriangleAlert, box: "bg-warning-soft", icon: "text-warning" },
  error: { Icon: CircleAlert, box: "bg-danger-soft", icon: "text-danger" },
};

type Level = keyof typeof LEVELS;

export function Notice({ level, children }: { level: Level; children: ReactNode }): ReactNode {
  const { Icon, box, icon } = LEVELS[level];

  return (
    <div role={level === "error" ? "alert" : "note"} className={`flex gap-2.5 rounded-xl px-3.5 py-2.5 text-sm ${box}`}>
      <Icon className={`mt-0.5 ${icon}`} />
      <div className="min-w-0 flex-1 space-y-1 whitespace-pre-wrap wrap-anywhere">{children}</div>
    </div>
  );
}

interface FailureProps {
  failure?: Failure;
  level?: Level;
  /** What the failure means here. */
  title?: string;
  /** What to do here, in place of the failure's own advice. */
  hint?: string;
}

/** Shows nothing when there is no failure. */
export function FailureNotice({ failure, level = "error", title, hint: ownHint }: FailureProps): ReactNode {
  const word = useWords();
  if (!failure) return null;

  const { layer, code, status, requestId } = failure;
  const hint = ownHint ?? defuse(word(failure, "hint"));
  const message = defuse(word(failure, "message"));
  const facts = [
    t(`common.layer.${layer}`),
    code,
    status && t("common.httpStatus", { status }),
    requestId && t("common.requestId", { id: requestId }),
  ];

  return (
    <Notice level={level}>
      <p className="font-medium">{title ?? message}</p>
      {title && <p>{message}</p>}
      {hint && <p>{hint}</p>}
      <p className="text-muted text-xs">{facts.filter(Boolean).join(" · ")}</p>
    </Notice>
  );
}

/** One quiet line about the state of things, with the button that changes it. */
export function Strip({ text, children }: { text: string; children: ReactNode }): ReactNode {
  return (
    <div className="flex shrink-0 flex-wrap items-center justify-end gap-x-2 gap-y-1 rounded-xl bg-hover py-1.5 pr-1.5 pl-4 text-sm">
      <span className="flex-1 basis-44 py-1 text-muted">{text}</span>
      {children}
    </div>
  );
}
