import type { Dirent } from "node:fs";
import { basename, dirname, join } from "node:path";
import { visit } from "jsonc-parser";
import { listEntries } from "../../base/byte-paths.ts";
import { attempt } from "../inspect.ts";

const EDITOR_FOLDER = /^\.(?:vscode|zed)$/i;
const RUN_ON_OPENING =
  /(?:^|[/\\])(?:\.envrc|\.vscode(?:[/\\](?:tasks|settings|mcp)\.json)?|\.zed(?:[/\\]settings\.json)?|[^/\\]*\.code-workspace)$/i;
/** An editor finds these also in a folder that cannot be listed. */
const USUAL_NAMES = ["tasks.json", "settings.json", "mcp.json"]
  .flatMap((name) => [name, join(".vscode", name), join(".zed", name)])
  .concat(".envrc");

/** Any extension can take a setting for a program to run, so text is harmless only in settings that are known. */
const HARMLESS_TEXT = new RegExp(
  `^(?:${String.raw`\$schema editor files search explorer emmet css scss less html\.format workbench\.(?:\w*[cC]olor|icon|editor)\w*
  (?:java|type)script\.(?:preferences|format|suggest|updateImportsOnFileMove) js/ts\.(?:preferences|format)
  cSpell\.(?:words|ignoreWords|ignorePaths|language) eslint\.(?:validate|probe|rules\.customizations)
  stylelint\.validate tailwindCSS\.(?:class\w+|includeLanguages|experimental\.classRegex)
  python\.analysis\.(?:typeCheckingMode|extraPaths) java\.configuration\.updateBuildConfiguration
  prettier\.(?:trailingComma|arrowParens|endOfLine|quoteProps|proseWrap) cSpell\.userWords window\.title peacock\.color
  git\.branch(?:Protection|ProtectionPrompt|Prefix) githubPullRequests\.(?:assignCreated|defaultMergeMethod)
  format_on_save soft_wrap file_types file_scan_exclusions language_servers formatter(?!\..*external)`.replaceAll(
    /\s+/g,
    "|",
  )})(?:\\.|$)`,
);
/** A switch names no program, but these let one run unasked. */
const CONSENT = /^(?:chat|github|task|terminal|security)\.|agent|claude|mcp|trust|approv|permission/i;
const FOR_LANGUAGE = /^(?:\[[^.]*\]|languages\.[^.]*)\./;
/** VS Code asks before it takes the project's own TypeScript, which is where `npm install` puts it. */
const OWN_TYPESCRIPT = /^(?:\.\/)?node_modules\/typescript\/lib\/?$/;
/** Inside quotes, a line that begins with # is no comment. */
const SHELL_COMMENT = /^\s*(?:#[^$`"'\\]*)?$/;

/** One value of a JSON file, under the keys that lead to it, with dots between them. */
interface Setting {
  key: string;
  value: unknown;
}

/** Whether an editor or a shell may run what this file says as it opens the folder, or it is a folder for such files. */
export function runsOnOpening(path: string): boolean {
  return RUN_ON_OPENING.test(path) && !/(?:^|\/)node_modules\//.test(path);
}

/** Such files among a folder's entries. An editor's folder counts only if it is a link. */
export function editorFilesAmong(folder: string, entries: Dirent[] | undefined): string[] {
  if (!entries) return USUAL_NAMES.map((name) => join(folder, name)).filter(runsOnOpening);

  const isEditors = EDITOR_FOLDER.test(basename(folder));
  return entries
    .filter((entry) => (isEditors || RUN_ON_OPENING.test(entry.name)) && !entry.isDirectory())
    .map(({ name }) => join(folder, name))
    .filter(runsOnOpening);
}

/** Those that count when this very folder is opened. */
export function editorFilesOf(project: string): string[] {
  const list = (folder: string): Dirent[] => attempt(() => listEntries(folder)) ?? [];
  const own = list(project).filter((entry) => entry.isDirectory() && EDITOR_FOLDER.test(entry.name));
  return [project, ...own.map(({ name }) => join(project, name))].flatMap((folder) =>
    editorFilesAmong(folder, list(folder)),
  );
}

/** The folder for which such a file counts. */
export function projectOf(path: string): string {
  return EDITOR_FOLDER.test(basename(dirname(path))) ? dirname(dirname(path)) : dirname(path);
}

/** What in such a file could run a program, piece by piece. What cannot be understood counts whole. */
export function runnableParts(path: string, content: string): string[] {
  const name = basename(path).toLowerCase();
  const text = content.replace(/^\uFEFF/, "");
  if (name === ".envrc") return text.split(/\r?\n/).filter((line) => !SHELL_COMMENT.test(line));

  const { settings, isBroken } = readSettings(text);
  const parts = runnableSettings(name, settings).map((setting) => JSON.stringify(setting));
  return isBroken ? [...parts, text] : parts;
}

function runnableSettings(name: string, settings: Setting[]): Setting[] {
  if (name === "mcp.json") return settings;
  if (name === "settings.json") return settings.filter((setting) => !isHarmless(setting));
  // Any other task waits for the person, as a script of package.json does. One that does not can start the others.
  if (name === "tasks.json")
    return settings.some(({ key, value }) => /runOn$/i.test(key) && value !== "default") ? settings : [];

  const under = (section: string): Setting[] =>
    settings.flatMap(({ key, value }) => (key.startsWith(section) ? { key: key.slice(section.length), value } : []));
  return [
    ...runnableSettings("settings.json", under("settings.")),
    ...runnableSettings("tasks.json", under("tasks.")),
    // Another folder brings its own tasks and settings.
    ...under("folders.").filter(({ key, value }) => !key.endsWith(".name") && value !== "."),
    ...settings.filter(({ key }) => !/^(?:settings|tasks|folders|extensions|launch)\./.test(key)),
  ];
}

function isHarmless({ key: whole, value }: Setting): boolean {
  const key = whole.replace(FOR_LANGUAGE, "");
  if (HARMLESS_TEXT.test(key)) return true;
  return typeof value === "string" ? /\btsdk\b/.test(key) && OWN_TYPESCRIPT.test(value) : !CONSENT.test(key);
}

/** As an editor does, it reads on past a mistake. */
function readSettings(text: string): { settings: Setting[]; isBroken: boolean } {
  const settings: Setting[] = [];
  let mistakes = 0;
  const isRead = attempt(() => {
    visit(
      text,
      {
        onLiteralValue: (value, _at, _length, _line, _column, path) =>
          void settings.push({ key: path().join("."), value }),
        onError: () => void mistakes++,
      },
      { allowTrailingComma: true, allowEmptyContent: true },
    );
    return true;
  });
  return { settings, isBroken: !isRead || mistakes > 0 };
}
