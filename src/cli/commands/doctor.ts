import { type Command, Option } from "commander";
import type { Build } from "../command.ts";
import { EXIT, exitCodeOfSignal, whenAskedToEnd } from "../exit.ts";

export interface DoctorFlags {
  json?: boolean;
  replay?: boolean;
  bundle?: string | true;
}

export function define(command: Command, build: Build): void {
  command
    .description("check this installation, and list what went wrong lately; exits 1 on an error")
    .option("--json", "print one JSON report")
    .option("--bundle [file]", "also write a redacted support bundle, to a new file or with - to stdout")
    .addOption(
      new Option("--replay", "instead, replay every stored conversation and change nothing").conflicts("bundle"),
    )
    .action(async (flags: DoctorFlags) => {
      // A plain exit, unlike death by a signal, removes the temporary folders.
      void whenAskedToEnd().then((signal) => process.exit(exitCodeOfSignal(signal)));

      const ok = flags.replay
        ? await (await import("../doctor/replay.ts")).replay(flags)
        : await (await import("../doctor/examine.ts")).examine(build, flags);
      process.exitCode = ok ? EXIT.finished : EXIT.failed;
    });
}
