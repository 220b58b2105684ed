import { z } from "zod";
import { ProviderInfo, RouteAddress, RouteInfo, RouteInput } from "../models.ts";
import type { Endpoint } from "./endpoint.ts";

export const routeEndpoints = {
  listProviders: {
    method: "GET",
    path: "/api/providers",
    summary: "What a route can be made from",
    reply: z.array(ProviderInfo),
  },
  discoverModels: {
    method: "POST",
    path: "/api/providers/models",
    summary: "Ask a server which models it has",
    body: RouteAddress,
    reply: z.array(z.string()),
  },
  saveRoute: {
    method: "PUT",
    path: "/api/routes/:routeId",
    summary: "Add or change a route, and store its key",
    params: z.object({ routeId: z.string() }),
    body: RouteInput,
    reply: RouteInfo,
  },
} as const satisfies Record<string, Endpoint>;
