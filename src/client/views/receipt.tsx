import { CircleAlert, CircleCheck, CircleHelp, ReceiptText } from "lucide-react";
import type { ReactNode } from "react";
import type { InboxItem } from "../../protocol/inbox.ts";
import type { Check, RanCommand, Receipt } from "../../protocol/receipt.ts";
import { formatDollars } from "../../protocol/usage-sums.ts";
import { Fold } from "../controls/fold.tsx";
import { shortPath } from "../state/short-path.ts";
import { language, t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";

const RESULTS = {
  passed: { Icon: CircleCheck, tone: "text-added" },
  failed: { Icon: CircleAlert, tone: "text-danger" },
  unknown: { Icon: CircleHelp, tone: "text-warning" },
};

export function describeTally(receipt: NonNullable<InboxItem["receipt"]>, hosts = 0): string {
  const { totalFiles, totalCommands, refusals, checks, cost } = receipt;
  const parts = [
    totalFiles > 0 && t("receipt.files", { count: totalFiles }),
    totalCommands > 0 && t("receipt.commands", { count: totalCommands }),
    hosts > 0 && t("receipt.hosts", { count: hosts }),
    refusals > 0 && t("receipt.refusals", { count: refusals }),
    totalFiles > 0 && checks.length === 0 && t("receipt.unchecked"),
    Boolean(cost) && formatDollars(cost ?? 0, language),
  ];
  return parts.filter(Boolean).join(" · ");
}

export function CheckLine({ check }: { check: Check }): ReactNode {
  const { command, result, exitCode, afterLastEdit } = check;
  const { Icon, tone } = RESULTS[result === "passed" && !afterLastEdit ? "unknown" : result];
  const failed = exitCode === null ? t("receipt.failed") : t("receipt.exited", { exitCode });
  const verdict = {
    passed: t("receipt.passed"),
    failed,
    unknown: t(exitCode === 0 ? "receipt.hidden" : "receipt.noResult"),
  };

  return (
    <p className="flex flex-wrap items-center gap-x-2 text-sm">
      <Icon className={`size-3.5 ${tone}`} />
      <span className="max-w-[85%] truncate font-mono text-code">
        <Visible text={command} />
      </span>
      <span className={tone}>{afterLastEdit ? verdict[result] : t("receipt.stale", { verdict: verdict[result] })}</span>
    </p>
  );
}

/** The host's own record of a turn. Its files are in the card above it. */
export function ReceiptView({ id, receipt }: { id: string; receipt: Receipt }): ReactNode {
  const { totalFiles, commands, totalCommands, checks, hosts, refusals } = receipt;
  if (totalFiles + totalCommands + hosts.length + refusals.length === 0) return null;

  const last = commands.at(-1);
  const endedBadly = checks.length === 0 && last?.state === "failed";
  const summary = (
    <>
      <ReceiptText className="size-3.5" />
      <span className="shrink-0 font-medium">{t("receipt.title")}</span>
      <span className="truncate text-faint">
        {describeTally({ ...receipt, refusals: refusals.length }, hosts.length)}
      </span>
    </>
  );

  return (
    <section aria-label={t("receipt.title")} className="pb-1">
      <Fold id={`receipt ${id}`} summary={summary}>
        <dl className="grid max-h-96 grid-cols-[auto_minmax(0,1fr)] gap-x-3 gap-y-1 overflow-y-auto text-sm">
          {totalCommands > commands.length && (
            <Entry name="…" text={t("changes.more", { count: totalCommands - commands.length })} />
          )}
          {[
            ...commands.map((ran) => ({
              name: describeEnd(ran),
              text: ran.subagent ? `[${ran.subagent}] ${ran.command}` : ran.command,
            })),
            ...hosts.map((host) => ({ name: t("receipt.reached"), text: host })),
            ...refusals.map(({ tool, target }) => ({
              name: t("receipt.refused"),
              text: `${tool} ${shortPath(target)}`,
            })),
            ...receipt.files.map(({ kind, path, duringJob }) => ({
              name: duringJob ? t("receipt.duringJob", { change: t(`receipt.${kind}`) }) : t(`receipt.${kind}`),
              text: shortPath(path),
            })),
          ].map((entry, index) => (
            // biome-ignore lint/suspicious/noArrayIndexKey: a receipt never changes
            <Entry key={index} {...entry} />
          ))}
        </dl>
        <p className="mt-2 text-faint text-xs">{t("receipt.source")}</p>
      </Fold>
      <div className="space-y-0.5 sm:pl-5.5">
        {checks.map((check) => (
          <CheckLine key={check.command} check={check} />
        ))}
        {endedBadly && <CheckLine check={{ ...last, kind: "other", result: "failed", afterLastEdit: true }} />}
      </div>
    </section>
  );
}

function Entry({ name, text }: { name: string; text: string }): ReactNode {
  return (
    <>
      <dt className="text-faint">{name}</dt>
      <dd className="line-clamp-3 whitespace-pre-wrap font-mono text-code wrap-anywhere">
        <Visible text={text} />
      </dd>
    </>
  );
}

function describeEnd({ exitCode, state }: RanCommand): string {
  if (exitCode !== null) return t("receipt.exited", { exitCode });
  return t(state === "failed" ? "receipt.failed" : "receipt.noResult");
}
