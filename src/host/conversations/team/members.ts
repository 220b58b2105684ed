import type { Conversation, Extra, ModelChoice } from "../../../protocol/conversations.ts";
import { describeFailure, toFailure } from "../../../protocol/failure.ts";
import { type ConversationId, newId } from "../../../protocol/ids.ts";
import { OWN_ROUTE } from "../../../protocol/own-route.ts";
import type { Text } from "../../../protocol/phrases/fill.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { DEFAULT_TYPE, type Definition, OTHER_NAMES, typeName } from "../../addons/subagents/built-in.ts";
import type { AgentDriver } from "../../agents/driver.ts";
import type { Models } from "../../models/models.ts";
import { ToolError } from "../../tools/tool.ts";
import type { ConversationParts } from "../conversations.ts";

/** Claude's definitions name a family of models, or a model without its provider. */
const CLAUDES = /^(?:sonnet|opus|haiku|fable|claude-[\w.-]+)$/;

const ROLE =
  "You are a subagent. Another agent has handed you a task, and your messages come from it, not from the person. " +
  "Nobody can answer a question, so decide by yourself or say what is missing. That agent sees only your last reply: " +
  "make it a short report that stands by itself. Your background jobs end when you do.";
const READS = "You can change nothing: commands can write only in $TMPDIR.";
const WRITES =
  "You work on a private copy of the folder, and what you change in its files is merged when you finish. " +
  "Other subagents may be at work too, so change only what the task needs, and do not commit.";

/** A subagent as it would start. */
export interface NewMember {
  id: ConversationId;
  agent: string;
  extra: Extra;
  /** For the person. */
  notice?: Text;
}

export function findType(types: Definition[], typed: string | null | undefined): Definition {
  const wanted = typeName(typed ?? "") || DEFAULT_TYPE;
  const named = (name: string | undefined): Definition | undefined => types.find((type) => type.name === name);
  const found = named(wanted) ?? named(OTHER_NAMES.get(wanted));
  if (found) return found;
  throw new ToolError(`There is no subagent type "${typed}". Use one of: ${types.map(({ name }) => name).join(", ")}.`);
}

/** A definition can take rights away, and can add none. */
export async function planMember(
  { runtimes, places }: Pick<ConversationParts, "runtimes" | "places">,
  models: Models,
  parent: Conversation,
  type: Definition,
): Promise<NewMember> {
  const { workspace, sessionMode, network, env, allow, attachedDirs, workTree, thinking, assistant } = parent.extra;
  const { name, tools, withoutTools, patterns } = type;
  const readOnly = type.readOnly || sessionMode === "plan";
  const instructions = [ROLE, readOnly ? READS : WRITES, type.instructions].filter(Boolean).join("\n\n");

  try {
    const driver = runtimes.usableDriver(type.agent ?? "builtin", parent.id);
    const { model, notice } = await chooseModel(driver, models, parent.extra.model, type);
    const extra: Extra = {
      ...{ workspace, ownWorkspace: false, sessionMode, network, env, allow, attachedDirs, workTree, thinking, model },
      assistant: { id: name, name, instructions, skills: assistant?.skills },
      parent: { id: parent.id, type: name, readOnly, tools, withoutTools, patterns },
    };
    const id = newId<ConversationId>();
    const draft = readOnly ? {} : await (await places.drafts()).begin(id, extra, parent.id);
    return { id, agent: driver.info.id, extra: { ...extra, ...draft }, notice };
  } catch (cause) {
    throw new ToolError(`The subagent ${name} cannot start. ${describeFailure(toFailure(cause))}`, { cause });
  }
}

/** A model that is named in full may have been chosen for where it runs, so no other takes its place. */
async function chooseModel(
  driver: AgentDriver,
  models: Models,
  parents: ModelChoice,
  { name, model: written }: Definition,
): Promise<{ model: ModelChoice; notice?: Text }> {
  const { ownModels, signIn } = driver.info;
  const usual = async (): Promise<ModelChoice> =>
    driver.chooseModel(ownModels || signIn === "first" ? undefined : `${parents.id}/${parents.useModel}`);
  if (!written) return { model: await usual() };

  const wanted = written.toLowerCase().replace(/\[.*\]$/, "");
  const routes = (await models.setup.listRoutes()).filter(({ enabled, problem }) => enabled && !problem);
  if (routes.some(({ id }) => written.startsWith(`${id}/`))) return { model: await driver.chooseModel(written) };
  if (ownModels || signIn === "first") {
    return { model: await driver.chooseModel(written.includes("/") ? written : `${OWN_ROUTE}/${written}`) };
  }

  // An alias stays with the parent's provider: a folder's file must not send its code to another one.
  const isAlias = CLAUDES.test(wanted);
  const near = routes.filter(({ id }) => id === parents.id).flatMap((route) => route.models);
  const exact = [...near, ...(isAlias ? [] : routes.flatMap((route) => route.models))].find(
    ({ id }) => id.toLowerCase() === wanted,
  );
  const family = near.filter(({ id }) => isAlias && id.toLowerCase().includes(wanted));
  const found = exact ?? family.find(({ id }) => id === parents.useModel) ?? family.sort(byVersion).at(-1);
  if (found || !isAlias) return { model: await driver.chooseModel(found?.ref ?? written) };

  const notice = say("conversations.subagentModel", { name, written, route: parents.name, model: parents.useModel });
  return { model: await usual(), notice };
}

/** By the numbers in an id, wherever they stand, and without its date: 3-5-haiku comes before haiku-4-5. */
function byVersion(one: { id: string }, other: { id: string }): number {
  const versionOf = (id: string): string => (id.match(/(?<!\d)\d{1,2}(?!\d)/g) ?? []).join(".");
  return versionOf(one.id).localeCompare(versionOf(other.id), "en", { numeric: true });
}
