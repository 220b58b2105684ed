import { z } from "zod";
import { PlanStep } from "../../protocol/acp.ts";
import { CHECKLIST } from "../../protocol/plan-steps.ts";
import type { Tool } from "./tool.ts";

const Step = z.object({ step: z.string().trim().min(1).max(500), status: PlanStep.shape.status });
const Parameters = z.object({ plan: z.array(Step).min(1).max(50) });

export const updatePlanTool: Tool<z.infer<typeof Parameters>> = {
  name: "update_plan",
  category: "info",
  description: "Show a checklist for a task of many steps. Send all of it again as you finish each step.",
  parameters: Parameters,
  short: "omitted",
  describe: ({ plan }) => `${plan.filter(({ status }) => status === "completed").length}/${plan.length}`,

  plan({ plan }) {
    const steps = plan.map(({ step, status }) => ({ text: step.replace(/\s+/g, " "), status }));
    return {
      target: CHECKLIST,
      needs: [{ kind: "own" }],
      prepare: async () => ({
        preview: { kind: "arguments", provider: "Belay", json: JSON.stringify({ plan }) },
        run: async () => ({ state: "completed", text: "The checklist is updated.", steps }),
      }),
    };
  },
};
