import type { Status } from "../protocol/api.ts";
import type { Caller } from "../protocol/caller.ts";
import type { Agents, Assistants, General, Permissions, Spending } from "../protocol/config.ts";
import type { Conversation } from "../protocol/conversations.ts";
import type { DialogAnswer } from "../protocol/extensions.ts";
import type { ApprovalId, ConversationId } from "../protocol/ids.ts";
import type { Answer } from "../protocol/permission.ts";
import type { Language } from "../protocol/phrases/schema.ts";
import type { Use } from "../protocol/uses.ts";
import type { Extensions } from "./addons/extensions/extensions.ts";
import type { Installer } from "./addons/install/installer.ts";
import type { Mcp } from "./addons/mcp/mcp.ts";
import type { Skills } from "./addons/skills/skills.ts";
import type { Trust } from "./addons/trust/trust.ts";
import type { Channels } from "./away/channels/channels.ts";
import type { Inbox } from "./away/inbox.ts";
import type { Schedules } from "./away/schedules/schedules.ts";
import type { Section } from "./base/config/settings.ts";
import type { Home } from "./base/home.ts";
import type { Log } from "./base/log/log.ts";
import type { ResourceSource } from "./broker/broker.ts";
import type { Effects } from "./broker/effects.ts";
import type { Grants } from "./broker/grants.ts";
import type { FileBrowser } from "./conversations/browse.ts";
import type { Conversations } from "./conversations/conversations.ts";
import type { Drafts } from "./conversations/drafts/drafts.ts";
import type { Rewinds } from "./conversations/rewinds.ts";
import type { Teams } from "./conversations/team/team.ts";
import type { Uploads } from "./conversations/uploads.ts";
import type { Models } from "./models/models.ts";
import type { UsageReports } from "./models/usage.ts";
import type { Diagnostics } from "./observe/diagnostics/diagnostics.ts";
import type { Traces } from "./observe/traces/traces.ts";
import type { AppWindow } from "./run/presence.ts";
import type { Jobs } from "./sandbox/jobs.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";
import type { Feed } from "./store/feed.ts";
import type { WebSearch } from "./tools/web-search/web-search.ts";

/** What the server and the terminal can ask of a host. An expected refusal is a `BelayError`. */
export interface Host {
  home: Home;
  log: Log;
  models: Models;
  conversations: Conversations;
  diagnostics: Diagnostics;
  effects: Effects;
  grants: Grants;
  extensions: Extensions;
  rewinds: Rewinds;
  drafts(): Promise<Drafts>;
  inbox: Inbox;
  teams: Pick<Teams, "subagentsOf" | "types">;
  schedules(): Promise<Schedules>;
  jobs: Jobs;
  uploads: Uploads;
  trust: Trust;
  skills: Skills;
  installer(): Promise<Installer>;
  mcp(): Promise<Mcp>;
  renameMcpServer(from: string, to: string): Promise<void>;
  channels(): Promise<Channels>;
  webSearch: WebSearch;
  browse(id: ConversationId): FileBrowser;
  /** For a previewed page, whose code an agent may have written. Deny rules hold for it, as not for the person. */
  browseUnderRules(id: ConversationId): FileBrowser;
  permissions: Section<Permissions>;
  spending: Section<Spending>;
  assistants: Section<Assistants>;
  general: Section<General>;
  agents: Section<Agents>;
  uses(): Use[];
  usage: UsageReports;
  traces: Traces;
  feed: Feed;
  status(): Promise<Status>;
  /** For the turns that the terminal of that window begins. Throws `BUSY` while it is running. */
  setCaller(id: ConversationId, window: string, caller: Caller): Promise<void>;
  startTour(language?: Language): Promise<Conversation>;
  answer(conversationId: ConversationId, approvalId: ApprovalId, answer: Answer): void;
  answerDialog(conversationId: ConversationId, dialogId: string, answer: DialogAnswer): void;
  /** Tells the host what a window shows, which decides when an approval has been walked away from. */
  openWindow(id: string): AppWindow;
  /** Whether a server is needed with nobody there: for a turn that runs, waits or is to go on, or for a schedule. */
  hasWork(): boolean;
  /** Ends this process's runs as interrupted and waits for all that it started. It may be called twice. */
  close(): Promise<void>;
}

export interface HostOptions extends Caller {
  /** The built files: `manifest.json`, `extensions/` and `client/`. Its parent is the package's root. */
  distFolder: string;
  /** Whether it stays up between turns, and so can do what nobody should wait for, such as naming conversations. */
  resident?: boolean;
  /** Whether it is the home's one server, which alone goes on with turns by itself. */
  isServer?: boolean;
  harness?: Harness;
}

/** What an eval puts round the parts of its host, to script a model, inject faults and limit tools. */
export interface Harness {
  home(home: Home): Home;
  models(models: Models): Models;
  sandbox(sandbox: Sandbox): Sandbox;
  resources: ResourceSource;
  permits(id: ConversationId, tool: string): boolean;
}
