import type { ReactNode } from "react";
import { Button } from "../controls/button.tsx";
import { t } from "../text/translate.ts";
import { DraftIcon } from "../views/draft-marks.tsx";

export function DraftSwitch({ value, onChange }: { value: boolean; onChange(on: boolean): void }): ReactNode {
  return (
    <Button
      tone="quiet"
      shape="chip"
      role="switch"
      aria-checked={value}
      aria-label={t("drafts.name")}
      title={t("drafts.about")}
      className="shrink-0 aria-checked:bg-accent-soft aria-checked:text-accent"
      onClick={() => onChange(!value)}
    >
      <DraftIcon />
      <span className="@max-md:hidden">{t("drafts.name")}</span>
    </Button>
  );
}
