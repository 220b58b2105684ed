import { join } from "node:path";
import type { Failure } from "../../../protocol/failure.ts";
import { absolutePath } from "../../base/paths.ts";
import { findOnPath, isProgram, programFile } from "../../sandbox/programs.ts";

export function findAionrs(env: NodeJS.ProcessEnv, userHome: string): string | undefined {
  const named = env.AION_CLI_PATH ? [absolutePath(env.AION_CLI_PATH, process.cwd(), userHome)] : [];
  const bundled = join(userHome, ".aionui", "bin", programFile(`aion-${process.platform}-${process.arch}`));
  return [...named, bundled].find(isProgram) ?? findOnPath("aionrs", env) ?? findOnPath("aion", env);
}

export function missingAionrs({ AION_CLI_PATH: named }: NodeJS.ProcessEnv): Failure {
  return {
    layer: "config",
    code: "AGENT_MISSING",
    message: named ? `aionrs was not found: AION_CLI_PATH (${named}) is not a program.` : "aionrs is not installed.",
    hint: "Get it from https://github.com/iOfficeAI/aionrs and put it on PATH, or set AION_CLI_PATH to it.",
  };
}
