import { stat } from "node:fs/promises";
import { isAbsolute } from "node:path";
import { namesAssistant, offeredAssistants } from "../../protocol/assistants.ts";
import type { Assistant } from "../../protocol/config.ts";
import {
  type ConversationChange,
  type Extra,
  MAX_ATTACHED_FOLDERS,
  type NewConversation,
  type OutgoingMessage,
  type QueuedMessage,
} from "../../protocol/conversations.ts";
import { BelayError, usageError } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import { say } from "../../protocol/phrases/say.ts";
import type { AgentDriver } from "../agents/driver.ts";
import type { Settings } from "../base/config/settings.ts";
import { conversationFolders, type Home } from "../base/home.ts";
import { isWithin, realPath } from "../base/paths.ts";
import { checkRules } from "../broker/policy/rules.ts";
import { resolveFolder } from "../sandbox/boundary/folders.ts";
import { toolNames } from "../tools/registry.ts";
import type { ConversationParts } from "./conversations.ts";
import { TOUR_MODEL } from "./tour/tour.ts";

/** What a new conversation starts with. Nothing is stored. */
export async function readNew(
  { home, settings, runtimes, callers }: ConversationParts,
  input: NewConversation,
  id: ConversationId,
): Promise<{ driver: AgentDriver; extra: Extra }> {
  checkRules(input.allow ?? [], toolNames());
  const [presetId, preset = {}] = input.assistant === undefined ? [] : findAssistant(settings, input.assistant);
  const driver = runtimes.usableDriver(input.agent ?? preset.agent ?? "builtin", id);
  const picked = input.workspace === undefined ? undefined : await resolveFolder(home, input.workspace);

  const extra: Extra = {
    workspace: picked ?? conversationFolders(home, id).workspace,
    ownWorkspace: picked === undefined,
    sessionMode: preset.mode ?? (input.interactive ? callers.of(id).defaultMode() : "default"),
    network: false,
    allow: input.allow,
    budget: input.budget,
    ...(await readChange(home, driver, { ...input, model: undefined })),
    ...(await chooseModel(driver, input.model ?? preset.model)),
  };
  if (input.draft && !picked)
    throw usageError("INVALID_INPUT", say("conversations.draftNeedsFolder"), say("conversations.pickFolder"));
  if (presetId !== undefined) {
    const { name = presetId, instructions = "", skills } = preset;
    extra.assistant = { id: presetId, name, instructions, skills };
  }
  return { driver, extra };
}

export async function readChange(home: Home, driver: AgentDriver, change: ConversationChange): Promise<Partial<Extra>> {
  const { model, thinking, mode, agentMode, network, env, folders, pinned, archived } = change;
  const attachedDirs = folders && (await resolveAttachedFolders(home, folders));
  const wanted: Partial<Extra> = {
    thinking,
    sessionMode: mode,
    agentMode,
    network,
    env,
    attachedDirs,
    pinned,
    archived,
  };

  return {
    ...Object.fromEntries(Object.entries(wanted).filter(([, value]) => value !== undefined)),
    ...(model !== undefined && (await chooseModel(driver, model))),
  };
}

async function chooseModel(driver: AgentDriver, ref: string | undefined): Promise<Pick<Extra, "model" | "tour">> {
  return { model: await driver.chooseModel(ref), tour: ref === TOUR_MODEL };
}

function findAssistant(settings: Settings, typed: string): [string, Assistant] {
  const assistants = offeredAssistants(settings.current().assistants);
  const found =
    [...assistants].find(([id]) => id === typed) ??
    [...assistants].find(([id, { name }]) => namesAssistant(typed, { id, name }));
  if (found) return found;

  const hint =
    assistants.size > 0
      ? say("agents.useOneOf", { choices: [...assistants.keys()].join(", ") })
      : say("conversations.addAssistant");
  throw new BelayError({
    layer: "usage",
    code: "NO_SUCH_ASSISTANT",
    message: say("conversations.noAssistant", { id: typed }),
    hint,
  });
}

/** Real paths, each once. One that is gone is kept as it was named, and is reported when the turn starts. */
async function resolveAttachedFolders(home: Home, paths: string[]): Promise<string[]> {
  const resolve = async (path: string): Promise<string> =>
    isAbsolute(path) && !(await stat(path).catch(() => undefined)) ? realPath(path) : resolveFolder(home, path);
  return [...new Set(await Promise.all(paths.map(resolve)))];
}

export async function acceptMessage(
  home: Home,
  conversationId: ConversationId,
  attached: string[],
  { id = crypto.randomUUID(), text, steer, ...wanted }: OutgoingMessage,
): Promise<QueuedMessage> {
  const { uploads } = conversationFolders(home, conversationId);
  for (const file of wanted.files ?? []) {
    const isUpload = isWithin(uploads, realPath(file)) && (await stat(file).catch(() => undefined))?.isFile();
    const message = say("conversations.notAnUpload", { path: file });
    if (!isUpload) throw usageError("INVALID_INPUT", message, say("conversations.attachAgain"));
  }

  const folders = await resolveAttachedFolders(home, wanted.folders ?? []);
  if (new Set([...attached, ...folders]).size > MAX_ATTACHED_FOLDERS) {
    const message = say("conversations.tooManyFolders", { limit: MAX_ATTACHED_FOLDERS });
    throw usageError("INVALID_INPUT", message, say("conversations.removeOne"));
  }

  const files = wanted.files?.length ? [...new Set(wanted.files)] : undefined;
  return { id, text, steer, files, folders: folders.length > 0 ? folders : undefined };
}
