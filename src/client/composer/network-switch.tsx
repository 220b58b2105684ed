import { Globe, GlobeLock } from "lucide-react";
import type { ReactNode } from "react";
import { Button } from "../controls/button.tsx";
import { t } from "../text/translate.ts";

export function NetworkSwitch({ value, onChange }: { value: boolean; onChange(on: boolean): void }): ReactNode {
  return (
    <Button
      tone="quiet"
      shape="chip"
      role="switch"
      aria-checked={value}
      aria-label={t("composer.network.label")}
      title={t(value ? "composer.network.on" : "composer.network.off")}
      className="shrink-0 aria-checked:bg-accent-soft aria-checked:text-accent"
      onClick={() => onChange(!value)}
    >
      {value ? <Globe /> : <GlobeLock />}
      <span className="@max-2xl:hidden">{t(value ? "composer.network.label" : "composer.network.none")}</span>
    </Button>
  );
}
