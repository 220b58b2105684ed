import { fill, type Text } from "./fill.ts";
import { english, type Subject } from "./say.ts";
import type { Language } from "./schema.ts";
import { agents } from "./zh/agents.ts";
import { approvals } from "./zh/approvals.ts";
import { away } from "./zh/away.ts";
import { changes } from "./zh/changes.ts";
import { conversations } from "./zh/conversations.ts";
import { diagnostics } from "./zh/diagnostics.ts";
import { expected } from "./zh/expected.ts";
import { exported } from "./zh/exported.ts";
import { extensions } from "./zh/extensions.ts";
import { install } from "./zh/install.ts";
import { mcp } from "./zh/mcp.ts";
import { models } from "./zh/models.ts";
import { risks } from "./zh/risks.ts";
import { sandbox } from "./zh/sandbox.ts";
import { skills } from "./zh/skills.ts";
import { system } from "./zh/system.ts";
import { tour } from "./zh/tour.ts";
import { trust } from "./zh/trust.ts";

export const CHINESE = {
  agents,
  approvals,
  away,
  changes,
  conversations,
  diagnostics,
  expected,
  exported,
  extensions,
  install,
  mcp,
  models,
  risks,
  sandbox,
  skills,
  system,
  tour,
  trust,
} satisfies Record<Subject, unknown>;

/** For the little that the page cannot word, such as a file. Import it on first use, since it holds every wording. */
export function speak(text: Text, language: Language): string {
  return (language === "zh-CN" && typeof text !== "string" && fill(CHINESE, text)) || english(text);
}
