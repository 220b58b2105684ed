import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { quoteWords } from "../protocol/shell-words.ts";

/** One system's kind of entry. */
interface Entry {
  path: string;
  /** The files' contents, by their paths from `path`. */
  files(command: string[], icon: string): Record<string, string>;
}

/** Returns the entry's path. It names this Node and this copy of Belay, since a launcher has a PATH of its own. */
export function installEntry(distFolder: string, flags: string[]): string {
  const { path, files } = entryOfSystem();
  const { BELAY_HOME } = process.env;
  const home = BELAY_HOME && process.platform !== "win32" ? ["env", `BELAY_HOME=${resolve(BELAY_HOME)}`] : [];
  const command = [...home, process.execPath, join(distFolder, "../bin/belay.js"), "desktop", ...flags];

  for (const [name, content] of Object.entries(files(command, join(distFolder, "client/icon.svg")))) {
    const file = join(path, name);
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, content, { mode: 0o755 });
  }
  return path;
}

/** Returns the entry's path, if there was one. */
export function uninstallEntry(): string | undefined {
  const { path } = entryOfSystem();
  if (!existsSync(path)) return undefined;
  rmSync(path, { recursive: true });
  return path;
}

function entryOfSystem(): Entry {
  const { APPDATA = "", XDG_DATA_HOME } = process.env;

  if (process.platform === "darwin") return { path: join(homedir(), "Applications/Belay.app"), files: macApplication };
  if (process.platform === "win32") {
    return { path: join(APPDATA, "Microsoft/Windows/Start Menu/Programs/Belay.cmd"), files: windowsScript };
  }
  const data = XDG_DATA_HOME || join(homedir(), ".local/share");
  return { path: join(data, "applications/belay.desktop"), files: desktopFile };
}

/** The format escapes twice: each word of the command, and then each value of the file. */
function desktopFile(command: string[], icon: string): Record<string, string> {
  const word = (text: string): string => `"${text.replace(/["`$\\]/g, "\\$&").replaceAll("%", "%%")}"`;
  const value = (text: string): string => text.replaceAll("\\", "\\\\").replaceAll("\n", "\\n");

  const lines = [
    "[Desktop Entry]",
    "Type=Application",
    "Name=Belay",
    "Comment=AI agents that work on your folders",
    `Exec=${value(command.map(word).join(" "))}`,
    `Icon=${value(icon)}`,
    "Terminal=false",
    "Categories=Development;",
    "StartupWMClass=Belay",
  ];
  return { "": `${lines.join("\n")}\n` };
}

function macApplication(command: string[]): Record<string, string> {
  const keys = { CFBundleName: "Belay", CFBundleExecutable: "Belay", CFBundlePackageType: "APPL" };
  const pairs = Object.entries(keys).map(([key, text]) => `<key>${key}</key><string>${text}</string>`);

  return {
    "Contents/Info.plist": `<?xml version="1.0"?>\n<plist version="1.0"><dict>${pairs.join("")}</dict></plist>\n`,
    "Contents/MacOS/Belay": `#!/bin/sh\nexec ${quoteWords(command)}\n`,
  };
}

function windowsScript(command: string[]): Record<string, string> {
  const words = command.map((text) => `"${text.replaceAll("%", "%%")}"`);
  return { "": `@chcp 65001 >nul\r\n@start "Belay" /min ${words.join(" ")}\r\n` };
}
