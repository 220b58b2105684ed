import type { ExtensionInfo } from "./extensions.ts";

type Kind = "tools" | "commands" | "flags" | "hooks" | "routes" | "skills" | "templates";

/** What an extension offers, by the names that a person uses. A kind of which it has none is left out. */
export function listOffers(extension: ExtensionInfo): [Kind, string[]][] {
  const offers: [Kind, string[]][] = [
    ["tools", extension.tools],
    ["commands", extension.commands.map(({ name }) => `/${name}`)],
    ["flags", extension.flags.map(({ name }) => name)],
    ["hooks", extension.hooks],
    ["routes", extension.routes],
    ["skills", extension.skills],
    ["templates", extension.templates.map((name) => `/${name}`)],
  ];
  return offers.filter(([, names]) => names.length > 0);
}
