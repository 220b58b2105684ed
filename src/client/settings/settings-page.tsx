import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Status } from "../../protocol/api.ts";
import { buttonClass } from "../controls/button.tsx";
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

/** A section's id is its address, and its key in the catalogue. */
const SECTIONS = [
  { id: "providers", Content: Providers },
  { id: "agents", Content: AgentSettings },
  { id: "assistants", Content: AssistantSettings },
  { id: "mcp", Content: McpSettings },
  { id: "extensions", Content: ExtensionSettings },
  { id: "skills", Content: SkillSettings },
  { id: "memory", Content: MemorySettings },
  { id: "search", Content: SearchSettings },
  { id: "permissions", Content: PermissionSettings },
  { id: "channels", Content: ChannelSettings },
  { id: "general", Content: GeneralSettings },
  { id: "appearance", Content: Appearance },
  { id: "about", Content: About },
] as const;

export function SettingsPage({ section, status }: { section?: string; status: Status }): ReactNode {
  const current = SECTIONS.find(({ id }) => id === section) ?? SECTIONS[0];

  return (
    <Page title={t("settings.title")}>
      <div className="min-h-0 flex-1 overflow-y-auto">
        <div className="column flex max-w-224 gap-x-10 gap-y-5 py-4 max-lg:flex-col lg:py-10">
          <nav aria-label={t("settings.title")} className="flex shrink-0 flex-wrap sm:gap-1 lg:w-40 lg:flex-col">
            {SECTIONS.map(({ id }) => (
              <Link
                key={id}
                href={`/settings/${id}`}
                aria-current={id === current.id ? "page" : undefined}
                className={`${buttonClass({ tone: "quiet" })} aria-[current]:bg-hover aria-[current]:text-ink max-sm:h-10! max-sm:px-2.5 lg:justify-start`}
              >
                {t(`settings.${id}.title`)}
              </Link>
            ))}
          </nav>

          <section className="min-w-0 flex-1 space-y-6">
            <div>
              <h2 className="font-semibold text-lg tracking-tight">{t(`settings.${current.id}.title`)}</h2>
              <p className="mt-1 text-muted text-sm">{t(`settings.${current.id}.description`)}</p>
            </div>
            <current.Content status={status} />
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
