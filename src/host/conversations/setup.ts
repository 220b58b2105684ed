import { mkdir } from "node:fs/promises";
import type { Assistant } from "../../protocol/config.ts";
import type { ConversationChange, Extra, NewConversation } from "../../protocol/conversations.ts";
import { BelayError } from "../../protocol/failure.ts";
import type { ConversationId } from "../../protocol/ids.ts";
import type { AgentDriver } from "../agents/driver.ts";
import type { Settings } from "../base/config/settings.ts";
import { conversationFolders, type Home } from "../base/home.ts";
import { resolveFolder } from "../sandbox/boundary/folders.ts";
import type { ConversationParts } from "./conversations.ts";
import { resolveAttachedFolders } from "./messages.ts";
import { TOUR_MODEL } from "./tour/tour.ts";

/** Checks what a new conversation is to start with, and makes its own folder if it needs one. */
export async function setUp(
  { home, settings, runtimes }: ConversationParts,
  id: ConversationId,
  input: NewConversation,
): Promise<{ agent: string; extra: Extra }> {
  const preset = input.assistant === undefined ? {} : findAssistant(settings, input.assistant);
  const driver = runtimes.usableDriver(input.agent ?? preset.agent ?? "builtin");
  const picked = input.workspace === undefined ? undefined : await resolveFolder(home, input.workspace);

  const extra: Extra = {
    workspace: picked ?? conversationFolders(home, id).workspace,
    ownWorkspace: picked === undefined,
    sessionMode: preset.mode ?? "default",
    network: false,
    ...(await readChange(home, driver, { ...input, model: undefined })),
    ...(await chooseModel(driver, input.model ?? preset.model)),
  };
  if (input.assistant !== undefined) {
    const { name = input.assistant, instructions = "", skills } = preset;
    extra.assistant = { id: input.assistant, name, instructions, skills };
  }

  if (extra.ownWorkspace) await mkdir(extra.workspace, { recursive: true });
  return { agent: driver.info.id, extra };
}

export async function readChange(home: Home, driver: AgentDriver, change: ConversationChange): Promise<Partial<Extra>> {
  const { model, thinking, mode, agentMode, network, folders, pinned, archived } = change;
  const attachedDirs = folders && (await resolveAttachedFolders(home, folders));
  const wanted: Partial<Extra> = { thinking, sessionMode: mode, agentMode, network, attachedDirs, pinned, archived };

  return {
    ...Object.fromEntries(Object.entries(wanted).filter(([, value]) => value !== undefined)),
    ...(model !== undefined && (await chooseModel(driver, model))),
  };
}

async function chooseModel(driver: AgentDriver, ref: string | undefined): Promise<Pick<Extra, "model" | "tour">> {
  return { model: await driver.chooseModel(ref), tour: ref === TOUR_MODEL };
}

function findAssistant(settings: Settings, id: string): Assistant {
  const assistants = new Map(Object.entries(settings.current().assistants));
  const found = assistants.get(id);
  if (found) return found;

  const hint = assistants.size > 0 ? `Use one of: ${[...assistants.keys()].join(", ")}.` : "Add one in the settings.";
  throw new BelayError({ layer: "usage", code: "NO_SUCH_ASSISTANT", message: `There is no assistant "${id}".`, hint });
}
