import type { Command } from "commander";
import type { Host, HostOptions } from "../host/host.ts";
import { BelayError } from "../protocol/failure.ts";

export interface Build {
  distFolder: string;
  version: string;
}

/** A file in `commands/`. Its action throws a `BelayError` for an expected failure, and may set `process.exitCode`. */
export interface CommandModule {
  define(command: Command, build: Build): void;
}

/** Starts a host in this process for as long as `work` takes. */
export async function withHost<Result>(
  { distFolder }: Build,
  manner: Pick<HostOptions, "attended" | "resident" | "isServer" | "allowed" | "flags">,
  work: (host: Host) => Promise<Result>,
): Promise<Result> {
  const { startHost } = await loadHost();
  const host = await startHost({ env: process.env, distFolder, ...manner });
  try {
    return await work(host);
  } catch (error) {
    if (!(error instanceof BelayError)) host.log.error({ err: error }, "command failed");
    throw error;
  } finally {
    await host.close();
  }
}

async function loadHost(): Promise<typeof import("../host/start.ts")> {
  const { shareUndici } = await import("../host/models/network.ts");
  await shareUndici();
  return import("../host/start.ts");
}

export function usageError(message: string, hint?: string): BelayError {
  return new BelayError({ layer: "usage", code: "INVALID_INPUT", message, hint });
}
