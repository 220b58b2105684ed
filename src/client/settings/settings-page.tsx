import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Status } from "../../protocol/api.ts";
import { buttonClass } from "../controls/button.tsx";
import { SETTINGS_SECTIONS, type SettingsSection } from "../state/navigation.ts";
import { t } from "../text/translate.ts";
import { useWords } from "../text/words.ts";
import { Page } from "../views/page.tsx";
import { AgentSettings } from "./agents.tsx";
import { Appearance } from "./appearance.tsx";
import { AssistantSettings } from "./assistants/assistant-settings.tsx";
import { ChannelSettings } from "./channels/channel-settings.tsx";
import { ExtensionSettings } from "./extensions/extension-settings.tsx";
import { GeneralSettings } from "./general.tsx";
import { McpSettings } from "./mcp/mcp-settings.tsx";
import { MemorySettings } from "./memory-settings.tsx";
import { PermissionSettings } from "./permissions.tsx";
import { Providers } from "./providers.tsx";
import { SearchSettings } from "./search-settings.tsx";
import { SkillSettings } from "./skills/skill-settings.tsx";

const CONTENTS: Record<SettingsSection, (props: { status: Status }) => ReactNode> = {
  providers: Providers,
  agents: AgentSettings,
  assistants: AssistantSettings,
  mcp: McpSettings,
  extensions: ExtensionSettings,
  skills: SkillSettings,
  memory: MemorySettings,
  search: SearchSettings,
  permissions: PermissionSettings,
  channels: ChannelSettings,
  general: GeneralSettings,
  appearance: Appearance,
  about: About,
};

export function SettingsPage({ section, status }: { section?: string; status: Status }): ReactNode {
  const current = SETTINGS_SECTIONS.find((id) => id === section) ?? SETTINGS_SECTIONS[0];
  const Content = CONTENTS[current];

  return (
    <Page title={t("settings.title")}>
      <div className="min-h-0 flex-1 overflow-y-auto">
        <div className="column flex max-w-224 gap-x-10 gap-y-5 py-4 max-lg:flex-col lg:py-10">
          <nav aria-label={t("settings.title")} className="flex shrink-0 flex-wrap sm:gap-1 lg:w-40 lg:flex-col">
            {SETTINGS_SECTIONS.map((id) => (
              <Link
                key={id}
                href={`/settings/${id}`}
                aria-current={id === current ? "page" : undefined}
                className={`${buttonClass({ tone: "quiet" })} aria-[current]:bg-hover aria-[current]:text-ink max-sm:h-10! max-sm:px-2.5 lg:justify-start`}
              >
                {t(`settings.${id}.title`)}
              </Link>
            ))}
          </nav>

          <section className="min-w-0 flex-1 space-y-6">
            <div>
              <h2 className="font-semibold text-lg tracking-tight">{t(`settings.${current}.title`)}</h2>
              <p className="mt-1 text-muted text-sm">{t(`settings.${current}.description`)}</p>
            </div>
            <Content status={status} />
          </section>
        </div>
      </div>
    </Page>
  );
}

function About({ status: { version, sandbox } }: { status: Status }): ReactNode {
  const word = useWords();
  return (
    <dl className="grid grid-cols-[auto_1fr] gap-x-8 gap-y-2 text-sm">
      <dt className="text-muted">{t("settings.about.version")}</dt>
      <dd>{version}</dd>
      <dt className="text-muted">{t("settings.about.sandbox")}</dt>
      <dd>
        {sandbox.kind === "none" ? t("settings.about.noSandbox", { reason: word(sandbox, "reason") }) : sandbox.kind}
      </dd>
    </dl>
  );
}
