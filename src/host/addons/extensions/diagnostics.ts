import type { ExtensionInfo, Flags } from "../../../protocol/extensions.ts";
import type { RunBroker } from "../../broker/broker.ts";
import { expand } from "../../broker/resources.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Summary } from "./summary.ts";

/** Tells the conversation what is wrong with its extensions. If a critical one has failed, returns why no change may run. */
export function diagnose(scope: RunHandle, { extensions, conflicts }: Summary, typedFlags: Flags): string | undefined {
  let blocked: string | undefined;
  const warn = (code: string, message: string, hint?: string): void =>
    scope.warn({ layer: "extension", code, message, hint });
  const nameOf = (key: string): string => `"${extensions.find((extension) => extension.key === key)?.name}"`;

  for (const { name, error, warnings, config } of extensions) {
    for (const warning of warnings) warn("UNSUPPORTED", `The extension "${name}" works only in part. ${warning}`);
    if (!error) continue;

    const hint = "Until it is mended or switched off, nothing that can change something will run.";
    warn("LOAD_FAILED", `The extension "${name}" did not load: ${error}`, config.critical ? hint : undefined);
    if (config.critical) blocked = `the critical extension "${name}" did not load. ${hint}`;
  }

  for (const { kind, name, winner, loser } of conflicts) {
    const used = winner === null ? "Belay's own" : `that of ${nameOf(winner)}`;
    warn("CONFLICT", `The ${kind} "${name}" of the extension ${nameOf(loser)} is not used: ${used} wins.`);
  }

  for (const flag of Object.keys(typedFlags)) {
    const known = extensions.some(({ flags }) => flags.some(({ name }) => name === flag));
    if (!known) warn("UNKNOWN_FLAG", `No extension has a flag "${flag}".`);
  }

  const running = extensions.filter(({ config, error }) => config.enabled && !error);
  if (new Set(running.map(grantsOf)).size > 1) {
    const granted = running.filter(({ config }) => config.network || config.read.length + config.write.length > 0);
    const names = granted.map(({ key }) => nameOf(key)).join(", ");
    warn(
      "SHARED_GRANTS",
      `This conversation's extensions share one process, so all of them have the access granted to ${names}.`,
    );
  }
  return blocked;
}

/** A message is expanded before the worker sees it, so a template takes the name of a command. */
export async function diagnoseCommands({ run: scope, resources }: RunBroker, { extensions }: Summary): Promise<void> {
  for (const extension of extensions) {
    for (const { name } of extension.commands) {
      if ((await expand(resources, `/${name}`)) === `/${name}`) continue;

      const message = `The command "${name}" of the extension "${extension.name}" is not used: the prompt template wins.`;
      scope.warn({ layer: "extension", code: "CONFLICT", message });
    }
  }
}

function grantsOf({ config }: ExtensionInfo): string {
  return JSON.stringify([config.read, config.write, config.network]);
}
