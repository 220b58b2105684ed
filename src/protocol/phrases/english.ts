import { agents } from "./en/agents.ts";
import { approvals } from "./en/approvals.ts";
import { away } from "./en/away.ts";
import { changes } from "./en/changes.ts";
import { conversations } from "./en/conversations.ts";
import { diagnostics } from "./en/diagnostics.ts";
import { expected } from "./en/expected.ts";
import { exported } from "./en/exported.ts";
import { extensions } from "./en/extensions.ts";
import { install } from "./en/install.ts";
import { mcp } from "./en/mcp.ts";
import { models } from "./en/models.ts";
import { risks } from "./en/risks.ts";
import { sandbox } from "./en/sandbox.ts";
import { skills } from "./en/skills.ts";
import { system } from "./en/system.ts";
import { tour } from "./en/tour.ts";
import { trust } from "./en/trust.ts";

export const ENGLISH = {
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
};
