import type { ReactNode } from "react";
import { Segments } from "../controls/fields.tsx";
import { type Theme, usePreferences } from "../state/stored.ts";
import { chooseLanguage, chosenLanguage, LANGUAGES, type Language } from "../text/languages.ts";
import { t } from "../text/translate.ts";
import { NotificationSetting } from "./notifications.tsx";

const THEMES: Theme[] = ["system", "light", "dark"];

export function Appearance(): ReactNode {
  const theme = usePreferences((preferences) => preferences.theme);
  const languages = Object.entries(LANGUAGES).map(([value, label]) => ({ value: value as Language, label }));

  return (
    <div className="space-y-6">
      <Choice title={t("settings.appearance.theme")}>
        <Segments
          label={t("settings.appearance.theme")}
          value={theme}
          options={THEMES.map((value) => ({ value, label: t(`settings.appearance.${value}`) }))}
          onChange={(next) => usePreferences.setState({ theme: next })}
        />
      </Choice>
      <Choice title={t("settings.appearance.language")}>
        <Segments
          label={t("settings.appearance.language")}
          value={chosenLanguage() ?? "system"}
          options={[{ value: "system", label: t("settings.appearance.browser") }, ...languages]}
          onChange={chooseLanguage}
        />
      </Choice>
      <NotificationSetting />
    </div>
  );
}

function Choice({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <div className="space-y-2">
      <h3 className="font-medium text-sm">{title}</h3>
      {children}
    </div>
  );
}
