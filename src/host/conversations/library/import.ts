import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type ModelChoice, ThinkingLevel } from "../../../protocol/conversations.ts";
import { BelayError } from "../../../protocol/failure.ts";
import type { Imported, ImportRequest } from "../../../protocol/library.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { english, say } from "../../../protocol/phrases/say.ts";
import type { AgentDriver } from "../../agents/driver.ts";
import { conversationFolders, type Home } from "../../base/home.ts";
import { titleFrom } from "../../base/title.ts";
import { resolveFolder } from "../../sandbox/boundary/folders.ts";
import { oneLine } from "../../store/search.ts";
import { IMAGE_TYPES } from "../../tools/files/image.ts";
import type { ConversationParts } from "../conversations.ts";
import { TOUR_MODEL } from "../tour/tour.ts";
import { type Copy, createCopy } from "./copy.ts";
import { toRuns } from "./pi/runs.ts";
import { type ParsedEntry, readSession, type Session, type SessionNode } from "./pi/session.ts";

const MAX_NAME_CHARS = 200;

/** Whatever the file says, the conversation starts in Default mode, with no network and no attached folder. */
export async function importSession(parts: ConversationParts, request: ImportRequest): Promise<Imported> {
  const { home, runtimes } = parts;
  const session = readSession(request.content);
  const { nodes, notices } = session;
  if (!nodes.some(({ entry }) => entry.type === "message")) {
    throw new BelayError({ layer: "usage", code: "BAD_SESSION", message: say("conversations.emptySession") });
  }

  const branch = currentBranch(nodes);
  const picked = await (request.workspace === undefined
    ? findFolder(home, session)
    : resolveFolder(home, request.workspace));
  const model = await findModel(runtimes.driver("builtin"), branch, notices);
  const level = branch.find((parsed) => parsed.type === "thinking_level_change")?.thinkingLevel;

  const conversation = await createCopy(parts, async (id) => {
    const { uploads, workspace } = conversationFolders(home, id);
    const images = new Map<string, string>();
    const history = toRuns(nodes, notices, ({ data, mimeType }) => {
      const extension = IMAGE_TYPES.includes(mimeType) ? mimeType.replace("image/", "") : "bin";
      const path = join(uploads, `image-${images.size + 1}.${extension}`);
      images.set(path, data);
      return path;
    });

    if (!picked) await mkdir(workspace, { recursive: true });
    if (images.size > 0) await mkdir(uploads, { recursive: true });
    for (const [path, data] of images) await writeFile(path, data, "base64");

    const place = { workspace: picked ?? workspace, ownWorkspace: !picked };
    const thinking = ThinkingLevel.safeParse(level).data;
    const extra = { ...place, sessionMode: "default", network: false, model, thinking } as const;
    return { name: findName(nodes, history.runs), agent: "builtin", extra, ...history };
  });
  return { conversation, notices: notices.map(english) };
}

/** The newest first. */
function currentBranch(nodes: SessionNode[]): ParsedEntry[] {
  const branch: ParsedEntry[] = [];
  for (let node = nodes.at(-1); node; node = node.parent) {
    if (node.parsed) branch.push(node.parsed);
  }
  return branch;
}

async function findFolder(home: Home, { cwd, notices }: Session): Promise<string | undefined> {
  const folder = cwd && (await resolveFolder(home, cwd).catch(ifRefused));
  if (cwd && !folder) notices.push(say("conversations.sessionFolderGone", { folder: cwd }));
  return folder || undefined;
}

/** With no model set up at all, the conversation can still be read. It keeps the name of the one that it had. */
async function findModel(driver: AgentDriver, branch: ParsedEntry[], notices: Text[]): Promise<ModelChoice> {
  const [[id, useModel] = ["unknown", "unknown"]] = branch.flatMap((parsed): [string, string][] => {
    if (parsed.type === "model_change") return [[parsed.provider, parsed.modelId]];
    const reply = parsed.type === "message" && parsed.message.role === "assistant" && parsed.message;
    return reply ? [[reply.provider, reply.model]] : [];
  });

  const ref = `${id}/${useModel}`;
  const same = ref !== TOUR_MODEL && (await driver.chooseModel(ref).catch(ifRefused));
  if (same) return same;

  const other = await driver.chooseModel(undefined).catch(ifRefused);
  const next = other
    ? say("conversations.goesOnWith", { id: other.id, model: other.useModel })
    : say("conversations.addModel");
  notices.push(say("conversations.sessionModelMissing", { ref, next }));
  return other ?? { id, useModel, name: id, baseUrl: "", platform: "" };
}

function findName(nodes: SessionNode[], runs: Copy["runs"]): string {
  const info = nodes.map(({ parsed }) => parsed).findLast((parsed) => parsed?.type === "session_info");
  const first = runs.map(({ messages }) => messages[0]).find((message) => message?.position === "right")?.body;
  const name = oneLine(info?.name?.slice(0, MAX_NAME_CHARS) ?? "");
  return name || titleFrom(first?.type === "text" ? first.content.content : "");
}

function ifRefused(error: unknown): undefined {
  if (!(error instanceof BelayError)) throw error;
}
