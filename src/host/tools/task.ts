import { z } from "zod";
import type { Prepared, Tool } from "./tool.ts";

const Parameters = z.object({
  description: z.string().trim().min(1).max(200),
  prompt: z.string().trim().min(1).max(200_000),
  subagent_type: z.string().max(200).nullish(),
  run_in_background: z.boolean().nullish(),
  task_id: z.string().max(200).nullish(),
});
export type TaskRequest = z.infer<typeof Parameters>;

/** Every request carries it, so it is written by hand and kept short. */
const SCHEMA = {
  type: "object",
  properties: {
    description: { type: "string", description: "3-5 words" },
    prompt: { type: "string", description: "All it must know, and what to report" },
    subagent_type: { type: "string" },
    run_in_background: { type: "boolean" },
    task_id: { type: "string", description: "For a follow-up to an earlier one" },
  },
  required: ["description", "prompt"],
};

/** `prepare` finds out who would do the task, and changes nothing. */
export function taskTool(prepare: (request: TaskRequest) => Promise<Prepared>): Tool<TaskRequest> {
  return {
    name: "task",
    category: "exec",
    description:
      "Hands a large, self-contained task to a subagent with a fresh context, and returns its report. Calls in one " +
      "reply run side by side. Types: general (default; its edits are merged when it ends), and the read-only " +
      "explorer and reviewer.",
    parameters: Parameters,
    schema: SCHEMA,
    short: "omitted",
    sideBySide: true,
    describe: ({ description }) => description,
    plan: (request) => ({ target: request.description, needs: [{ kind: "own" }], prepare: () => prepare(request) }),
  };
}
