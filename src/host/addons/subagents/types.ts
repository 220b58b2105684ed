import { join } from "node:path";
import { causeOf } from "../../../protocol/failure.ts";
import { asSentence, PhrasedError, say, worded } from "../../../protocol/phrases/say.ts";
import type { SubagentTypes } from "../../../protocol/subagents.ts";
import type { Home } from "../../base/home.ts";
import { ConfinedReader } from "../trust/confined-reader.ts";
import type { Trust } from "../trust/trust.ts";
import { BUILT_IN, type Definition } from "./built-in.ts";
import { findDefinitions } from "./discover.ts";

export interface Definitions extends Pick<SubagentTypes, "problems"> {
  types: Definition[];
}

/** The types that a conversation in this folder can start. Of one name, the folder's wins, then the home's. */
export async function readTypes(home: Home, trust: Pick<Trust, "admitted">, workspace?: string): Promise<Definitions> {
  const own = join(home.root, "agents");
  const admitted = workspace ? (await trust.admitted(workspace)).subagentFolders : [];
  const places = [
    ...admitted.map((root) => ({ source: "workspace", root, scope: { workspace: workspace ?? root } }) as const),
    { source: "home", root: own, scope: { own } } as const,
  ];
  const types: Definition[] = [];
  const problems: Definitions["problems"] = [];

  for (const { source, root, scope } of places) {
    const reader = new ConfinedReader(home, scope);
    for (const found of await findDefinitions(reader, root)) {
      const { path } = found;
      try {
        if ("problem" in found) throw new PhrasedError(found.problem);
        // The parser is loaded only for a person who has definitions.
        const { parseDefinition } = await import("./definition.ts");
        types.push({ ...parseDefinition(await reader.readText(found.file), path), source });
      } catch (error) {
        problems.push(worded({ path, message: asSentence(say("skills.itCannot", { cause: causeOf(error) })) }));
      }
    }
  }

  const byName = Map.groupBy([...types, ...BUILT_IN], ({ name }) => name);
  return { types: [...byName.values()].map(([first]) => first as Definition), problems };
}
