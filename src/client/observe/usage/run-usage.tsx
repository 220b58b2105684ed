import type { ReactNode } from "react";
import type { Usage } from "../../../protocol/usage.ts";
import { describeUsage } from "../../views/usage-figures.ts";

/** Follows a run's duration, in the line that closes it. */
export function RunUsage({ usage }: { usage: Usage }): ReactNode {
  const text = describeUsage(usage);
  return text && <span className="-ml-1 truncate tabular-nums">· {text}</span>;
}
