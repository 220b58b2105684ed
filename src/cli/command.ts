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

interface Hosting extends Pick<HostOptions, "attended" | "resident"> {
  /** Whether Belay's own agent is about to be needed. Its worker then starts while the host is still loading. */
  warm?: boolean;
}

/** Starts a host in this process for as long as `work` takes. */
export async function withHost<Result>(
  { distFolder }: Build,
  { warm, ...manner }: Hosting,
  work: (host: Host) => Promise<Result>,
): Promise<Result> {
  const options = { env: process.env, distFolder, ...manner };
  const { openFooting } = await import("../host/footing.ts");
  const opening = openFooting(options);
  if (warm) await (await opening).workers.warm();

  const [footing, { startHost }] = await Promise.all([opening, loadHost()]);
  const host = await startHost(options, footing);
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
