import type { Agents, Edited } from "../../../protocol/config.ts";
import { openSection, type Section, type Settings } from "../../base/config/settings.ts";

/** `agents` in config.json, without their `env`, which may hold keys. A save leaves that as it is. */
export function openAgentSettings(settings: Settings): Section<Agents> {
  const section = openSection(settings, ["agents"]);

  function withEnv({ agents }: Partial<Agents>, stored: Agents["agents"]): Partial<Agents> {
    const entries = Object.entries(agents ?? {}).map(([id, agent]) => [
      id,
      { ...agent, env: agent.env ?? stored[id]?.env },
    ]);
    return { agents: agents && Object.fromEntries(entries) };
  }

  function read(): Agents {
    const entries = Object.entries(section.read().agents).map(([id, { env: _, ...shown }]) => [id, shown]);
    return { agents: Object.fromEntries(entries) };
  }

  function save({ base, ...wanted }: Edited<Agents>): Agents {
    const { agents } = section.read();
    section.save({ ...withEnv(wanted, agents), base: base && withEnv(base, agents) });
    return read();
  }

  return { read, save };
}
