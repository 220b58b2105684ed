import { accessSync, constants, statSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { PhrasedError, say } from "../../protocol/phrases/say.ts";
import { startFailure } from "./sandbox.ts";

/** A relative entry is passed over, since it would run what lies in a workspace. */
export function pathFolders(env: NodeJS.ProcessEnv): string[] {
  return (env.PATH ?? env.Path ?? "").split(delimiter).filter((folder) => isAbsolute(folder));
}

/** `first` are searched ahead of PATH. */
export function findOnPath(name: string, env: NodeJS.ProcessEnv, first: string[] = []): string | undefined {
  return [...first, ...pathFolders(env)].map((folder) => join(folder, programFile(name))).find(isProgram);
}

export function programFile(name: string): string {
  return process.platform === "win32" ? `${name}.exe` : name;
}

/** For what runs outside the sandbox. The system's copy comes first, as PATH may name a folder that an agent writes. */
export function systemProgram(name: "bash" | "cat", env: NodeJS.ProcessEnv): string {
  const system = process.platform === "win32" ? [join(env.ProgramFiles ?? "", "Git/usr/bin")] : ["/usr/bin", "/bin"];
  const program = findOnPath(name, env, system);
  if (!program) throw startFailure(say("sandbox.notInstalled", { name }));
  return program;
}

/** It enters namespaces, outside the sandbox, so PATH has no say. */
export function findNsenter(): string {
  const nsenter = findOnPath("nsenter", {}, ["/usr/bin", "/bin", "/run/current-system/sw/bin"]);
  if (!nsenter) throw new PhrasedError(say("sandbox.noNsenter"));
  return nsenter;
}

export function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
