import { locateHome } from "../../host/base/home.ts";
import { type ReplayReport, replayHome } from "../../host/observe/doctor/replay.ts";
import { countOf } from "../../protocol/receipt-text.ts";
import type { DoctorFlags } from "../commands/doctor.ts";
import { printLines } from "../terminal/output.ts";
import { Screen } from "../terminal/screen.ts";
import { exactLine, jsonLine } from "../terminal/text.ts";
import { diagnosticLines, mark } from "./lines.ts";

export async function replay({ json }: DoctorFlags): Promise<boolean> {
  const home = locateHome(process.env);
  const screen = new Screen();
  const report = await replayHome(home, { onProgress: (done, all) => screen.status(`Replaying ${done} of ${all}`) });
  screen.settle();

  if (json) process.stdout.write(jsonLine(report));
  else printLines([...report.diagnostics.flatMap((one) => diagnosticLines(one)), ...summarise(report, home.root)]);
  return report.ok;
}

function summarise({ ok, format, conversations, events, diagnostics }: ReplayReport, root: string): string[] {
  if (conversations === 0)
    return [ok ? `There is no conversation to replay in ${exactLine(root)}.` : "Nothing was replayed."];

  const replayed = `Replayed ${countOf(conversations, "conversation")} from ${countOf(events, "event")}`;
  return [
    ...(format.stored === format.current
      ? []
      : [`A copy was upgraded from format ${format.stored} to ${format.current}.`]),
    `${mark(ok ? "ok" : "error")} ${replayed}: ${ok ? "every row matches" : `${diagnostics.length} did not match`}.`,
  ];
}
