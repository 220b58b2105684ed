import { z } from "zod";
import type { Config } from "./config.ts";
import type { Schedule } from "./schedules.ts";

/** Something that names a model, an agent or an assistant, and so is affected when that goes. */
export const Use = z.object({
  by: z.enum(["default", "fallback", "titles", "assistant", "schedule", "channel"]),
  name: z.string().optional().describe("Of the assistant, schedule or channel"),
  model: z.string().optional().describe("ROUTE/MODEL"),
  agent: z.string().optional(),
  assistant: z.string().optional().describe("Its key"),
});
export type Use = z.infer<typeof Use>;

export function usesIn(config: Config, schedules: Schedule[] = []): Use[] {
  const { defaultModel, fallbackModels, titles, assistants, channels } = config;
  const all: Use[] = [
    { by: "default", model: defaultModel },
    ...fallbackModels.map((model): Use => ({ by: "fallback", model })),
    { by: "titles", model: titles.model },
    ...Object.entries(assistants).map(
      ([id, { name = id, model, agent }]): Use => ({ by: "assistant", name, model, agent }),
    ),
    ...schedules.map(({ name, model, agent, assistant }): Use => ({ by: "schedule", name, model, agent, assistant })),
    ...Object.entries(channels).map(([name, { assistant }]): Use => ({ by: "channel", name, assistant })),
  ];
  return all.filter(({ model, agent, assistant }) => model ?? agent ?? assistant);
}
