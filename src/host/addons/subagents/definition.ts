import { basename } from "node:path";
import { LRUCache } from "lru-cache";
import { PhrasedError, say, worded } from "../../../protocol/phrases/say.ts";
import { type Page, parsePage, textField } from "../skills/checks.ts";
import { type Definition, typeName } from "./built-in.ts";

const MAX_NAME_CHARS = 64;
const MAX_DESCRIPTION_CHARS = 300;

/** Other agents' names for Belay's tools, in lower case and with no separators. Any other name is taken as it is. */
const TOOLS: Record<string, string[]> = {
  read: ["read", "readfile", "readmanyfiles", "view", "notebookread"],
  write: ["write", "writefile", "create"],
  edit: ["edit", "multiedit", "notebookedit", "replace", "patch", "applypatch", "editfiles"],
  grep: ["grep", "grepsearch", "searchfilecontent", "search"],
  find: ["find", "glob", "search"],
  ls: ["ls", "list", "listdirectory", "glob"],
  bash: ["bash", "shell", "runshellcommand", "execute"],
  jobs: ["jobs", "bash", "bashoutput", "killbash", "killshell", "shell", "runshellcommand", "execute"],
  fetch: ["fetch", "webfetch"],
  web_search: ["websearch", "googlewebsearch"],
  update_plan: ["updateplan", "todowrite", "writetodos"],
};

/** The tools whose calls name a command, a path or a host. */
const NARROWABLE = ["bash", "read", "grep", "find", "ls", "write", "edit", "fetch"];

/** `Bash(git diff:*)` is one entry, whatever is in its brackets. */
const ENTRY = /[^\s,;，、()[\]"']+(?:\s*\([^)]*\))?/g;
const FIELD =
  /^(name|description|tools?|(?:dis)?allowed-?tools|model|agent|color|readonly|permissionMode)[ \t]*[:：][ \t]*/im;
const NOT_RUN = { hooks: say("skills.hooksNotRun"), mcpservers: say("skills.yourServers") };

/** Every run reads every definition, and seldom finds one changed. */
const pages = new LRUCache<string, Page>({
  maxSize: 2 ** 22,
  sizeCalculation: (_page, text) => text.length + 1,
  memoMethod: readPage,
});

/** Reads a definition from Markdown with front matter. Throws an error whose message can follow the file's name. */
export function parseDefinition(text: string, path: string): Omit<Definition, "source"> {
  const page = pages.memo(text);
  const { fields } = page;
  const name = typeName(textField(page, "name") || basename(path).replace(/(\.agent)?\.md$/i, ""));
  const description = summarise(textField(page, "description"));
  if (!description) throw new PhrasedError(say("skills.lacksDescription"));
  if (name.length > MAX_NAME_CHARS) throw new PhrasedError(say("skills.nameTooLong", { limit: MAX_NAME_CHARS }));

  const listed = readEntries(fields.tools ?? fields.tool ?? fields["allowed-tools"] ?? fields.allowedtools);
  const refused = [...readEntries(fields.disallowedtools ?? fields["disallowed-tools"]).on, ...listed.off];
  const hasAll = listed.isOpen || listed.on.some((entry) => /^(\*|all)$/i.test(entry));
  const tools = hasAll ? undefined : toolsOf(listed.on);
  const withoutTools = toolsOf(refused);
  const has = (tool: string): boolean => (tools?.includes(tool) ?? true) && !withoutTools.includes(tool);

  // With no tool for editing, a shell that is narrowed or left over is not meant for editing either.
  const patterns = patternsOf(listed.on);
  const hasWholeShell = has("bash") && toolsOf(listed.on).includes("bash") && !patterns?.bash;
  const isIgnored = (entry: string): boolean =>
    entry.includes("(") && !toolsOf([entry]).some((tool) => NARROWABLE.includes(tool));
  const isDeclared =
    /^(true|yes)$/i.test(textField(page, "readonly")) || /^plan$/i.test(textField(page, "permissionmode"));
  const model = textField(page, "model");

  return worded({
    ...{ name, description, path, tools, patterns },
    withoutTools: withoutTools.length > 0 ? withoutTools : undefined,
    readOnly: isDeclared || !(has("write") || has("edit") || hasWholeShell),
    agent: textField(page, "agent").toLowerCase() || undefined,
    model: /^(inherit|default|)$/i.test(model) ? undefined : model,
    instructions: page.body.trim(),
    notes: [
      ...listed.on.filter(isIgnored).map((entry) => say("skills.patternIgnored", { entry })),
      ...refused.filter((entry) => entry.includes("(")).map((entry) => say("skills.wholeTool", { entry })),
      ...Object.entries(NOT_RUN).flatMap(([field, note]) => (fields[field] ? note : [])),
    ],
  });
}

/** Generated descriptions run over many lines of examples, such as `user: "…"`, which is not YAML. */
function readPage(text: string): Page {
  const page = parsePage(text);
  if (!page.hasFrontMatter) throw new PhrasedError(say("skills.lacksFront"));
  if (!page.mistake) return page;

  const rows = text.split("\n");
  const end = page.bodyLine - 2;
  const [opening, ...pieces] = rows.slice(0, end).join("\n").split(FIELD);
  const fields = pieces.map((piece, index) => {
    if (index % 2 === 0) return `${piece}: `;
    // A bare * would be an alias to YAML.
    const isText = /^description$/i.test(pieces[index - 1] ?? "") || piece.trim() === "*";
    return isText ? `${JSON.stringify(piece)}\n` : piece;
  });

  const mended = parsePage([opening + fields.join(""), ...rows.slice(end)].join("\n"));
  const { line, message } = page.mistake;
  if (mended.mistake) throw new PhrasedError(say("skills.mistake", { line, message: message }));
  return mended;
}

/** Every request carries it, so its examples are left out. */
function summarise(description: string): string {
  const start = description.replaceAll("\\n", " ").replace(/\s+/g, " ");
  const gist = start.replace(/(?:Examples?:[\s-]*)?<example>.*/i, "").trim() || start.trim();
  return gist.length > MAX_DESCRIPTION_CHARS ? `${gist.slice(0, MAX_DESCRIPTION_CHARS).toWellFormed()}…` : gist;
}

/** A line of names, a list, or a map of names to true and false. `isOpen`: it does not say that these are the only ones. */
function readEntries(value: unknown): { on: string[]; off: string[]; isOpen: boolean } {
  if (Array.isArray(value)) return { on: value.flatMap((one) => readEntries(one).on), off: [], isOpen: false };
  if (typeof value === "string" && value.trim()) return { on: value.match(ENTRY) ?? [], off: [], isOpen: false };

  const switches = typeof value === "object" && value ? Object.entries(value) : [];
  const off = switches.flatMap(([name, on]) => (/^(true|yes|on)$/i.test(String(on)) ? [] : name));
  return { on: [], off, isOpen: true };
}

function toolsOf(entries: string[]): string[] {
  const names = entries.flatMap((entry) => {
    const name = entry.replace(/\s*\(.*/s, "").toLowerCase();
    const known = Object.keys(TOOLS).filter((tool) => TOOLS[tool]?.includes(name.replace(/[_-]/g, "")));
    if (known.length > 0) return known;
    return /^mcp__(?:(?!__)[^*])+$/.test(name) ? `${name}__*` : name;
  });
  return [...new Set(names)];
}

/** A tool that is also listed with no pattern, or with one for everything, is not narrowed. */
function patternsOf(entries: string[]): Definition["patterns"] {
  const narrowed = NARROWABLE.flatMap((tool) => {
    const own = entries.filter((entry) => toolsOf([entry]).includes(tool));
    const typed = own.flatMap((entry) => (/\((.*)\)/s.exec(entry)?.[1] ?? "*").split(/,(?![^{]*\})/));
    const patterns = typed.map((pattern) => pattern.trim().replace(/^domain:/, "")).filter(Boolean);
    return own.length === 0 || patterns.some((pattern) => /^:?\*$/.test(pattern)) ? [] : [[tool, patterns] as const];
  });
  return narrowed.length > 0 ? Object.fromEntries(narrowed) : undefined;
}
