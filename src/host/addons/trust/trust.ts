import type { Config, Rule } from "../../../protocol/config.ts";

/** What a workspace brings of its own. */
export interface Admitted {
  /** Folders that hold skills, and folders that hold prompt templates. They need not exist. */
  skillFolders: string[];
  templateFolders: string[];
  /** Folders that hold extensions. These are the real paths of copies in Belay's home, which never change. */
  extensionFolders: string[];
  mcpServers: Config["mcpServers"];
  rules: Rule[];
}

export interface Trust {
  /** Nothing but the deny rules last trusted, unless the person trusts the folder with its executable parts as they stand now. */
  admitted(workspace: string): Promise<Admitted>;
}
