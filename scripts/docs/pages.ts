import { apiPage } from "./api.ts";
import { commandsPage } from "./commands.ts";
import { configurationPage } from "./configuration.ts";
import { gatePage } from "./gate.ts";
import { toolsPage } from "./tools.ts";

/** The text of each page, by its path in the repository. */
export async function referencePages(): Promise<Map<string, string>> {
  return new Map([
    ["docs/reference/commands.md", await commandsPage()],
    ["docs/reference/configuration.md", configurationPage()],
    ["docs/reference/api.md", await apiPage()],
    ["docs/reference/tools.md", toolsPage()],
    ["docs/reference/gate.md", gatePage()],
  ]);
}

/** The rows whose last cell is empty, each by its first cell and the heading above it. */
export function findBlanks(text: string): string[] {
  const blanks: string[] = [];
  let heading = "";

  for (const line of text.split("\n")) {
    if (line.startsWith("#")) heading = line.replace(/^#+ /, "");
    else if (/^\|.*\| +\|$/.test(line)) blanks.push(`${line.slice(2).split(" | ")[0]} under "${heading}"`);
  }
  return blanks;
}
