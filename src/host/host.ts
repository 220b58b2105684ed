import type { FolderListing, Status } from "../protocol/api.ts";
import type { Assistants, Permissions, Spending } from "../protocol/config.ts";
import type {
  Conversation,
  ConversationChange,
  Junction,
  NewConversation,
  OutgoingMessage,
  QueueChange,
  ShellCommand,
  Snapshot,
} from "../protocol/conversations.ts";
import type { Event, Live } from "../protocol/events.ts";
import type { ApprovalId, ConversationId, MessageId } from "../protocol/ids.ts";
import type { Answer } from "../protocol/permission.ts";
import type { Browse } from "./browse/browse.ts";
import type { Section } from "./config/section.ts";
import type { Outfitter } from "./conversations/outfit.ts";
import type { Diagnostics } from "./diagnostics/diagnostics.ts";
import type { Effects } from "./effects/effects.ts";
import type { Extensions } from "./extensions/extensions.ts";
import type { Home } from "./home/home.ts";
import type { Log } from "./home/log.ts";
import type { Jobs } from "./jobs/jobs.ts";
import type { Library } from "./library/library.ts";
import type { Mcp } from "./mcp/mcp.ts";
import type { Models } from "./models/models.ts";
import type { Rewinds } from "./rewind/rewinds.ts";
import type { Sandbox } from "./sandbox/sandbox.ts";
import type { Skills } from "./skills/skills.ts";
import type { Traces } from "./traces/traces.ts";
import type { FolderTrust } from "./trust/folders.ts";
import type { Uploads } from "./uploads/uploads.ts";
import type { UsageReports } from "./usage/reports.ts";

/** What the server and the terminal can ask of a host. An expected refusal is a `BelayError`. */
export interface Host {
  home: Home;
  log: Log;
  models: Models;
  conversations: Conversations;
  diagnostics: Diagnostics;
  library: Library;
  effects: Effects;
  extensions: Extensions;
  rewinds: Rewinds;
  jobs: Jobs;
  uploads: Uploads;
  trust: FolderTrust;
  skills: Skills;
  mcp: Mcp;
  browse: Browse;
  permissions: Section<Permissions>;
  spending: Section<Spending>;
  assistants: Section<Assistants>;
  usage: UsageReports;
  traces: Traces;
  feed: Feed;
  status(): Promise<Status>;
  listFolders(path?: string): Promise<FolderListing>;
  startTour(): Promise<Conversation>;
  answer(conversationId: ConversationId, approvalId: ApprovalId, answer: Answer): void;
  /** Tells the host what a window shows, which decides when an approval has been walked away from. */
  openWindow(id: string): AppWindow;
  /** Ends this process's runs as interrupted and waits for all that it started. It may be called twice. */
  close(): Promise<void>;
}

export interface HostOptions {
  env: NodeJS.ProcessEnv;
  /** The built files: `manifest.json`, `worker/` and `client/`. Its parent is the package's root. */
  distFolder: string;
  /** Whether anybody can answer an approval. If not, a call that would ask is denied. */
  attended: boolean;
  /** Whether it stays up between turns, and so can do what nobody should wait for, such as naming conversations. */
  resident?: boolean;
  rig?: Rig;
}

/** What an eval puts round the parts of its host, to script a model, inject faults and limit tools. */
export interface Rig {
  home(home: Home): Home;
  models(models: Models): Models;
  sandbox(sandbox: Sandbox): Sandbox;
  outfitter: Outfitter;
  permits(id: ConversationId, tool: string): boolean;
}

export interface Conversations {
  /** The latest first. */
  list(filter?: { workspace?: string; limit?: number }): Conversation[];
  /** The latest first, from before a time. It goes on past `limit` until the time changes. */
  page(page: { before?: number; limit: number }): Conversation[];
  get(id: ConversationId): Conversation;
  snapshot(id: ConversationId, page?: { before?: number; limit?: number }): Snapshot;
  create(input: NewConversation): Promise<Conversation>;
  change(id: ConversationId, change: ConversationChange): Promise<Conversation>;
  remove(id: ConversationId): Promise<void>;
  /** Resolves once the message is stored. Refused with `BUSY` while another process runs the conversation. */
  send(id: ConversationId, message: OutgoingMessage): Promise<void>;
  unqueue(id: ConversationId, queuedId: string): void;
  changeQueued(id: ConversationId, queuedId: string, change: QueueChange): void;
  runShell(id: ConversationId, command: ShellCommand): Promise<void>;
  compact(id: ConversationId, instructions?: string): Promise<void>;
  junctions(id: ConversationId): Junction[];
  switchBranch(id: ConversationId, to: { messageId: MessageId; summarise?: boolean }): Promise<void>;
  /** Picks up a turn that did not finish. Resolves once the run has started. */
  resume(id: ConversationId): Promise<void>;
  stop(id: ConversationId): Promise<void>;
  /** Resolves when this process has nothing more to run in the conversation. Rejects if the end could not be stored. */
  idle(id: ConversationId): Promise<void>;
}

export interface Feed {
  /** Hears every stored event in order, those of other processes too. `changed` is the conversation, if it changed. */
  onEvent(listener: (event: Event, changed?: Conversation) => void): () => void;
  onLive(listener: (live: Live) => void): () => void;
  eventsAfter(id: ConversationId, seq: number, limit: number): Event[];
  /** What the calls that are running have printed lately, which is not stored until they end. */
  outputsOf(id: ConversationId): Live[];
}

export interface AppWindow {
  show(id: ConversationId | undefined): void;
  /** `closed` is the person's doing; `dropped` is a lost connection. */
  leave(how: "closed" | "dropped"): void;
}
