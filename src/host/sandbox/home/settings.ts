import { hash } from "node:crypto";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { absolutePath, isWithin, realPath } from "../../base/paths.ts";
import type { Substitute } from "../access.ts";
import { type Boundary, isHidden } from "../boundary/boundary.ts";
import { attempt, inspect, readSmallFile } from "../inspect.ts";

type Person = Pick<Boundary, "userHome" | "variable">;

const MAX_INCLUDE_DEPTH = 5;

/** Who the person is, and how their commits are made. Logins, helpers, aliases and extra headers stay out. */
const GIT_SECTIONS =
  /^(?:user|author|committer|init|core|commit|tag|gpg|pull|push|fetch|merge|rebase|rerere|diff|branch|checkout|status|log|submodule|filter|safe|protocol|include|includeif|url(?= "https?:[^@]*$))\b/i;
/** People keep more than their identity in these, such as a password. */
const GIT_IDENTITY = {
  section: /^(?:user|author|committer)\b/i,
  key: /^(?:name|email|signingkey|useconfigonly)(?![\w-])/i,
};
const GIT_LEFT_OUT = /^(?:sshcommand|fsmonitor|[\w-]*(?:pass|token|secret))/i;
/** The settings of git that name a file or folder which it needs. */
const GIT_PATH = /^(path|excludesfile|attributesfile|hookspath|templatedir|template)\s*=\s*"?([^"#;]+)/i;

/** Each of these may hold a token, but also says which mirror to install from and whether install scripts may run. */
const FILTERS: Record<string, (text: string) => string> = {
  ".npmrc .config/pnpm/rc": keepLines(`(?:@[\\w.-]+:)?registry ignore-scripts min(?:imum)?-release-age save-exact
    legacy-peer-deps prefix cafile`),
  ".yarnrc .yarnrc.yml": keepLines("registry ignore-scripts npmRegistryServer enableScripts nodeLinker"),
  ".bunfig.toml": keepLines("registry"),
  ".pip/pip.conf .config/pip/pip.conf": keepLines("(?:extra-)?index-url trusted-host cert require-virtualenv"),
  ".config/uv/uv.toml": keepLines(`name url default (?:extra-)?index-url native-tls python-preference python-downloads
    exclude-newer`),
  ".cargo/config .cargo/config.toml": keepLines(`replace-with registry local-registry directory index protocol default
    offline git-fetch-with-cli jobs linker rustflags`),
  ".config/go/env": keepLines("GO(?:PROXY|SUMDB|PRIVATE|NOPROXY|NOSUMDB|INSECURE|FLAGS|TOOLCHAIN)"),
  ".m2/settings.xml": keepMavenRepositories,
};

/** Where the person's settings for package managers would lie. */
export function packageSettings(person: Person): string[] {
  return Object.keys(FILTERS).flatMap((names) => names.split(" ").map((name) => userPlace(person, name)));
}

/** What a command finds in place of the person's settings for git and package managers: their harmless part. */
export function lendSettings(boundary: Boundary): Substitute[] {
  const place = (name: string): string[] => [userPlace(boundary, name)].filter((path) => inspect(path));

  const forPackages = Object.entries(FILTERS).flatMap(([names, filter]) =>
    names
      .split(" ")
      .flatMap(place)
      .map((path) => standIn(boundary, path, filter(readSettings(path)))),
  );
  const forGit = [...[".gitconfig", ".config/git/config"].flatMap(place), boundary.variable("GIT_CONFIG_GLOBAL") ?? ""];
  return [...forPackages, ...forGit.flatMap((path) => lendGitSettings(boundary, path, MAX_INCLUDE_DEPTH))];
}

/** Where something of the home folder lies, given that a variable may have moved it. */
export function userPlace({ userHome, variable }: Person, name: string): string {
  const [first = "", ...rest] = name.split("/");
  const mover = { ".config": "XDG_CONFIG_HOME", ".cargo": "CARGO_HOME" }[first];
  return resolve(userHome, (mover && variable(mover)) || first, ...rest);
}

/** A file with this content, to be shown at `path`. No command can write where it lies. */
export function standIn({ own }: Boundary, path: string, content: string): Substitute {
  const source = join(own.root, "settings", hash("sha1", content));
  if (!inspect(source)) {
    mkdirSync(dirname(source), { recursive: true });
    writeFileSync(`${source}.part`, content);
    renameSync(`${source}.part`, source);
  }
  return { path, source, kind: "settings" };
}

function readSettings(path: string): string {
  return readSmallFile(attempt(() => realPath(path)) ?? path);
}

function linesOf(text: string): string[] {
  return text.split("\n").map((line) => line.trim());
}

/** Keeps headings, and these settings where they fit on one line. */
function keepLines(names: string): (text: string) => string {
  const wanted = new RegExp(`^(?:\\[[^@]*\\]$|(?:${names.split(/\s+/).join("|")})(?:\\s*[=:]|\\s)(?!.*[{[][^\\]]*$))`);
  return (text) =>
    linesOf(text)
      .map((line) => line.replace(/\s+[#;].*/, ""))
      .filter((line) => wanted.test(line))
      .map((line) => `${withoutLogins(line)}\n`)
      .join("");
}

/** An address keeps no login and no query. */
function withoutLogins(text: string): string {
  return text.replace(/:\/\/[^\s"'<>]*@/g, "://").replace(/(:\/\/[^\s"'<>?]*)\?[^\s"'<>]*/g, "$1");
}

function keepMavenRepositories(text: string): string {
  const bare = text.replace(/<!--[\s\S]*?-->|<properties>[\s\S]*?<\/properties>/g, "");
  const kept = bare.match(/<(mirrors|profiles|activeProfiles|pluginGroups|offline)>[\s\S]*?<\/\1>/g) ?? [];
  return `<settings>\n${withoutLogins(kept.join("\n"))}\n</settings>\n`;
}

/** An identity often comes from an included file, so those are lent in the same way. */
function lendGitSettings(boundary: Boundary, path: string, depthLeft: number): Substitute[] {
  if (depthLeft === 0 || !inspect(path) || boundary.writable.some((folder) => isWithin(folder, path))) return [];

  const lines: string[] = [];
  const named: Substitute[] = [];
  let section = "";

  for (const whole of linesOf(readSettings(path).replace(/\\\r?\n/g, ""))) {
    const [, heading, line = ""] = /^(?:\[((?:"[^"]*"|[^\]])*)\]\s*)?(.*)$/s.exec(whole) ?? [];
    section = heading ?? section;
    if (!GIT_SECTIONS.test(section)) continue;

    if (heading) lines.push(`[${heading}]\n`);
    if (!/^[a-z]/i.test(line) || GIT_LEFT_OUT.test(line)) continue;
    if (GIT_IDENTITY.section.test(section) && !GIT_IDENTITY.key.test(line)) continue;
    lines.push(`${withoutLogins(line)}\n`);

    const [, key = "", typed] = GIT_PATH.exec(line) ?? [];
    const target = typed && resolve(absolutePath(typed.trim(), dirname(path), boundary.userHome));
    if (target && /^include/i.test(section)) named.push(...lendGitSettings(boundary, target, depthLeft - 1));
    else if (target && key.toLowerCase() !== "path" && /^[~/]/.test(typed)) named.push(...lendAsItIs(boundary, target));
  }
  return [standIn(boundary, path, lines.join("")), ...named];
}

function lendAsItIs(boundary: Boundary, path: string): Substitute[] {
  const source = attempt(() => realPath(path));
  if (!source || !inspect(source) || isHidden(boundary, source)) return [];

  const isUnsafe =
    boundary.hidden.some((secret) => isWithin(source, secret)) ||
    boundary.writable.some((folder) => isWithin(folder, path));
  return isUnsafe ? [] : [{ path, source, kind: "alias" }];
}
