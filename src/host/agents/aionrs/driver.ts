import { join } from "node:path";
import { BelayError, type Failure } from "../../../protocol/failure.ts";
import { Mode } from "../../../protocol/permission.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import { absolutePath } from "../../base/paths.ts";
import type { ResolvedModel } from "../../models/models.ts";
import { findOnPath, isProgram, programFile } from "../../sandbox/programs.ts";
import type { AgentDriver } from "../driver.ts";
import { type ExternalParts, externalDriver } from "../external/driver.ts";

const REFUSED_PLATFORMS = ["gemini-with-google-auth"];

/** aionrs: one process for each conversation, spoken to in JSON Lines. */
export function aionrsDriver(parts: ExternalParts): AgentDriver {
  const { home, env, models } = parts;

  function findProgram(): string {
    const program = findAionrs(env, home.userHome);
    if (!program) throw new BelayError(missingAionrs(env));
    return program;
  }

  return {
    get info() {
      return {
        id: "aionrs",
        name: "aionrs",
        modes: Mode.options,
        abilities: ["thinking" as const],
        problem: findAionrs(env, home.userHome) ? undefined : missingAionrs(env),
        refusedPlatforms: REFUSED_PLATFORMS,
        ownTools: { neverAsk: ["Read", "Glob", "Grep"] },
      };
    },
    chooseModel: async (ref) => checkModel(await models.resolve(ref, { checkOnly: true })).choice,
    ...externalDriver(parts.store, "aionrs", async (context) => {
      const { AionrsRuntime } = await import("./runtime.ts");
      return new AionrsRuntime({ ...parts, ...context, findProgram, checkModel });
    }),
  };
}

function checkModel(model: ResolvedModel): ResolvedModel {
  const { id, platform } = model.choice;
  if (!REFUSED_PLATFORMS.includes(platform)) return model;

  const message = say("agents.aionrsPlatform", { id, platform });
  throw new BelayError({ layer: "usage", code: "NOT_SUPPORTED", message, hint: say("agents.pickOtherRoute") });
}

export function findAionrs(env: NodeJS.ProcessEnv, userHome: string): string | undefined {
  const named = env.AION_CLI_PATH ? [absolutePath(env.AION_CLI_PATH, process.cwd(), userHome)] : [];
  const bundled = join(userHome, ".aionui", "bin", programFile(`aion-${process.platform}-${process.arch}`));
  return [...named, bundled].find(isProgram) ?? findOnPath("aionrs", env) ?? findOnPath("aion", env);
}

export function missingAionrs({ AION_CLI_PATH: named }: NodeJS.ProcessEnv): Failure {
  return worded({
    layer: "config",
    code: "AGENT_MISSING",
    message: named ? say("agents.aionrsBadPath", { named }) : say("agents.aionrsMissing"),
    hint: say("agents.getAionrs"),
  });
}
