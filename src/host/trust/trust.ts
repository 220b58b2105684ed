import type { Config, Rule } from "../../protocol/config.ts";

/** What a workspace brings of its own. Paths are real. */
export interface Admitted {
  /** Folders that hold skills, and folders that hold prompt templates. */
  skillFolders: string[];
  templateFolders: string[];
  /** Folders that hold extensions. Code is loaded from these, which are not always in the workspace. */
  extensionFolders: string[];
  mcpServers: Config["mcpServers"];
  rules: Rule[];
}

export interface Trust {
  /** Nothing, unless the person trusts the folder with its executable parts as they stand now. */
  admitted(workspace: string): Promise<Admitted>;
}
