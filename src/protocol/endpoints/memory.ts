import { z } from "zod";
import { Memory, MemoryPlace, MemoryText } from "../memory.ts";
import type { Endpoint } from "./endpoint.ts";

export const memoryEndpoints = {
  listMemory: {
    method: "GET",
    path: "/api/memory",
    summary: "What the agents remember about the person and, with a folder, about that project",
    query: z.object({ folder: MemoryPlace.shape.folder }),
    reply: z.array(Memory),
  },
  saveMemory: {
    method: "PUT",
    path: "/api/memory",
    summary: "Replace one memory's text, for the conversations that start from now on",
    body: MemoryText,
    reply: Memory,
  },
} as const satisfies Record<string, Endpoint>;
