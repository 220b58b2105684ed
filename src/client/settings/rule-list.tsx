import { Plus, X } from "lucide-react";
import { type ReactNode, use, useId } from "react";
import type { Rule } from "../../protocol/config.ts";
import { Button, IconButton } from "../controls/button.tsx";
import { FormErrors, useFieldError } from "../controls/fields.tsx";
import { t } from "../text/translate.ts";
import { KNOWN_TOOLS } from "../views/approvals/tools.ts";

/** Suggestions only: the host says whether a name is valid. */
const TOOLS = [...KNOWN_TOOLS, "host", "network", "*"];
const DECISIONS: Rule["decision"][] = ["allow", "deny"];

export function RuleList({ rules, onChange }: { rules: Rule[]; onChange(rules: Rule[]): void }): ReactNode {
  const toolsId = useId();
  const { forget } = use(FormErrors);

  function remove(index: number): void {
    // An error goes by its rule's place, which changes now.
    forget();
    onChange(rules.toSpliced(index, 1));
  }

  return (
    <>
      <ul className="space-y-2 empty:hidden">
        {rules.map((rule, index) => (
          <RuleRow
            // biome-ignore lint/suspicious/noArrayIndexKey: a rule has no identity but its place
            key={index}
            rule={rule}
            path={`rules.${index}`}
            toolsId={toolsId}
            change={(part) => onChange(rules.with(index, { ...rule, ...part }))}
            onRemove={() => remove(index)}
          />
        ))}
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

interface RowProps {
  rule: Rule;
  path: string;
  toolsId: string;
  change(part: Partial<Rule>): void;
  onRemove(): void;
}

function RuleRow({ rule, path, toolsId, change, onRemove }: RowProps): ReactNode {
  const [tool, toolError] = useFieldError(`${path}.tool`);
  const [match, matchError] = useFieldError(`${path}.match`);

  return (
    <li className="flex flex-wrap items-center gap-2">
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
        {...tool}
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
        {...match}
        aria-label={t("permissions.rules.match")}
        placeholder={t("permissions.rules.any")}
        spellCheck={false}
        autoCapitalize="off"
        className="input w-48 grow font-mono"
        value={rule.match ?? ""}
        onChange={({ target }) => change({ match: target.value })}
      />
      <IconButton label={t("permissions.rules.remove")} onClick={onRemove}>
        <X />
      </IconButton>
      {toolError}
      {matchError}
    </li>
  );
}
