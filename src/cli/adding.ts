import type { Installer } from "../host/addons/install/installer.ts";
import type { Host } from "../host/host.ts";
import { BelayError } from "../protocol/failure.ts";
import { type Build, withHost } from "./command.ts";
import { exitCodeOfSignal, whenAskedToEnd } from "./exit.ts";

/** For a command that adds or removes something. Ctrl-C ends what it has started, and leaves nothing behind. */
export function withInstaller(build: Build, work: (installer: Installer, host: Host) => Promise<void>): Promise<void> {
  return withHost(build, { attended: false }, async (host) => {
    try {
      const signal = await Promise.race([whenAskedToEnd(), work(await host.installer(), host)]);
      if (signal) process.exitCode = exitCodeOfSignal(signal);
    } catch (error) {
      if (!(error instanceof BelayError) || error.failure.code !== "NAME_TAKEN") throw error;
      throw new BelayError({ ...error.failure, hint: "To update or overwrite it, add --replace." });
    }
  });
}
