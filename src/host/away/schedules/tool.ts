import { z } from "zod";
import { messageOf } from "../../../protocol/failure.ts";
import { say } from "../../../protocol/phrases/say.ts";
import { listTimes } from "../../../protocol/times.ts";
import type { RunHandle } from "../../run/handle.ts";
import { projectOf } from "../../tools/memory/files.ts";
import { type Prepared, type Tool, ToolError } from "../../tools/tool.ts";
import type { Schedules } from "./schedules.ts";

const MODE_NAMES = {
  default: "away.defaultMode",
  auto_edit: "away.autoEditMode",
  yolo: "away.yoloMode",
  auto: "away.autoMode",
  plan: "away.planMode",
} as const;

const Parameters = z.object({
  prompt: z.string().trim().min(1).max(20_000).describe("The whole task"),
  when: z.string().max(200).describe("Cron, or words: every weekday at 9:00"),
  timeZone: z.string().max(100).optional(),
});

/** What the agent schedules runs as it does, in a draft or not, with its mode and model and nothing more allowed. */
export function scheduleTool(run: RunHandle, load: () => Promise<Schedules>): Tool<z.infer<typeof Parameters>> {
  return {
    name: "schedule",
    category: "mcp",
    description: "Run a task later or repeatedly, if the person asks.",
    parameters: Parameters,
    short: "omitted",
    describe: ({ when }) => when,

    plan({ prompt, when, timeZone }) {
      const { extra } = run.conversation();
      const { sessionMode: mode, model, tour, draft } = extra;
      const why = say("away.runsAlone", { mode: say(MODE_NAMES[mode]), draft: draft ? say("away.asDraft") : "" });

      async function prepare(): Promise<Prepared> {
        const schedules = await load();
        const trigger = { when, timeZone };
        const { trigger: understood, nextTimes } = refusing(() => schedules.preview(trigger));
        const zone =
          "timeZone" in understood ? understood.timeZone : new Intl.DateTimeFormat().resolvedOptions().timeZone;
        const folder = projectOf(extra);
        // A card can wait for days, and "tomorrow" then means another day than it showed.
        const day = understood.kind === "once" && new Date(understood.at).toLocaleDateString("sv", { timeZone: zone });

        return {
          preview: { kind: "schedule", prompt, when, timeZone: zone, nextTimes, folder, mode },
          basis: `${mode} ${day}`,
          async run() {
            const terms = { workspace: folder, mode, model: tour ? undefined : `${model.id}/${model.useModel}` };
            const added = await schedules.add({ prompt, trigger, ...terms, draft: draft && true }).catch((error) => {
              throw new ToolError(messageOf(error));
            });
            const next = listTimes({ nextTimes: added.nextTimes, timeZone: zone });
            return { state: "completed", text: `Added the schedule ${added.id}. It runs at: ${next}` };
          },
        };
      }
      return { target: when, needs: [{ kind: "later", why }], prepare };
    },
  };
}

function refusing<Result>(work: () => Result): Result {
  try {
    return work();
  } catch (error) {
    throw new ToolError(messageOf(error));
  }
}
