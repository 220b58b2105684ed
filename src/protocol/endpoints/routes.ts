import { z } from "zod";
import {
  AccountInput,
  ConnectionTest,
  DefaultsInput,
  FoundModel,
  ModelDefaults,
  ModelSearch,
  ProviderInfo,
  RouteInfo,
  RouteInput,
} from "../models.ts";
import { Done, type Endpoint } from "./endpoint.ts";

const inRoute = z.object({ routeId: z.string() });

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
    body: ModelSearch,
    reply: z.array(FoundModel),
  },
  saveRoute: {
    method: "PUT",
    path: "/api/routes/:routeId",
    summary: "Add or change a route, and store its key",
    params: inRoute,
    body: RouteInput,
    reply: RouteInfo,
  },
  removeRoute: {
    method: "DELETE",
    path: "/api/routes/:routeId",
    summary: "Remove a route and its stored keys",
    params: inRoute,
    reply: Done,
  },
  testRoute: {
    method: "POST",
    path: "/api/routes/:routeId/test",
    summary: "Send one short request with each account",
    params: inRoute,
    body: z.strictObject({ model: z.string().optional() }),
    reply: z.array(ConnectionTest),
  },
  addAccount: {
    method: "POST",
    path: "/api/routes/:routeId/accounts",
    summary: "Store a key for a route",
    params: inRoute,
    body: AccountInput,
    reply: RouteInfo,
  },
  orderAccounts: {
    method: "PUT",
    path: "/api/routes/:routeId/accounts",
    summary: "Put these accounts first, in this order",
    params: inRoute,
    body: z.strictObject({ labels: z.array(z.string()) }),
    reply: RouteInfo,
  },
  removeAccount: {
    method: "DELETE",
    path: "/api/routes/:routeId/accounts/:label",
    summary: "Remove an account",
    params: inRoute.extend({ label: z.string() }),
    reply: RouteInfo,
  },
  getModelDefaults: {
    method: "GET",
    path: "/api/model-defaults",
    summary: "The default model and the fallback models",
    reply: ModelDefaults,
  },
  saveModelDefaults: {
    method: "PATCH",
    path: "/api/model-defaults",
    summary: "Change the default model or the fallback models",
    body: DefaultsInput,
    reply: ModelDefaults,
  },
} as const satisfies Record<string, Endpoint>;
