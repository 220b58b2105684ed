import { Plus, X } from "lucide-react";
import { type ReactNode, useId } from "react";
import type { Rule } from "../../protocol/config.ts";
import { Button, IconButton } from "../controls/button.tsx";
import { t } from "../text/translate.ts";
import { KNOWN_TOOLS } from "../views/approvals/tools.ts";

/** Suggestions only: the host says whether a name is valid. */
const TOOLS = [...KNOWN_TOOLS, "host", "network", "*"];
const DECISIONS: Rule["decision"][] = ["allow", "deny"];

export function RuleList({ rules, onChange }: { rules: Rule[]; onChange(rules: Rule[]): void }): ReactNode {
  const toolsId = useId();

  return (
    <>
      <ul className="space-y-2 empty:hidden">
        {rules.map((rule, index) => {
          const change = (part: Partial<Rule>): void => onChange(rules.with(index, { ...rule, ...part }));
          return (
            // biome-ignore lint/suspicious/noArrayIndexKey: a rule has no identity but its place
            <li key={index} className="flex flex-wrap items-center gap-2">
              <select
                aria-label={t("permissions.rules.decision")}
                className="input w-24"
                value={rule.decision}
                onChange={({ target }) => change({ decision: DECISIONS[target.selectedIndex] })}
              >
                {DECISIONS.map((decision) => (
                  <option key={decision} value={decision}>
                    {t(`permissions.rules.${decision}`)}
                  </option>
                ))}
              </select>
              <input
                required
                aria-label={t("permissions.rules.tool")}
                placeholder={t("permissions.rules.tool")}
                list={toolsId}
                autoCapitalize="off"
                className="input w-32 font-mono max-sm:grow"
                value={rule.tool}
                onChange={({ target }) => change({ tool: target.value })}
              />
              <input
                aria-label={t("permissions.rules.match")}
                placeholder={t("permissions.rules.any")}
                spellCheck={false}
                autoCapitalize="off"
                className="input w-48 grow font-mono"
                value={rule.match ?? ""}
                onChange={({ target }) => change({ match: target.value })}
              />
              <IconButton label={t("permissions.rules.remove")} onClick={() => onChange(rules.toSpliced(index, 1))}>
                <X />
              </IconButton>
            </li>
          );
        })}
      </ul>
      <datalist id={toolsId}>
        {TOOLS.map((tool) => (
          <option key={tool} value={tool} />
        ))}
      </datalist>
      <Button onClick={() => onChange([...rules, { decision: "allow", tool: "" }])}>
        <Plus />
        {t("permissions.rules.add")}
      </Button>
    </>
  );
}
