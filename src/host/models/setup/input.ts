import type { z } from "zod";
import { BelayError, type Failure } from "../../../protocol/failure.ts";
import type { RouteAddress } from "../../../protocol/models.ts";
import { ApiName, BaseUrl, type RouteConfig } from "../../../protocol/route-config.ts";
import type { Credentials } from "../../base/config/credentials.ts";
import { explainIssues } from "../../base/config/mistakes.ts";
import type { Settings } from "../../base/config/settings.ts";
import { isLoopback } from "../../sandbox/boundary/hosts.ts";
import { type Account, findKeyFault } from "../accounts.ts";
import type { ContextWindows } from "../context-windows.ts";
import type { Catalogues } from "../gateway.ts";
import type { ModelRequest } from "../models.ts";
import type { Network } from "../network.ts";
import type { Routes, Target } from "../routes.ts";

export interface SetupParts {
  settings: Settings;
  credentials: Credentials;
  routes: Routes;
  catalogues: Catalogues;
  windows: ContextWindows;
  network: Network;
  /** Exactly one request, with this account. */
  probe(
    target: Target,
    account: Account | undefined,
    request: Omit<ModelRequest, "model">,
  ): Promise<Failure | undefined>;
}

export type TypedAddress = Pick<RouteConfig, "api" | "baseUrl" | "preset"> & { key?: string };

/** Checks what the person typed into a form, and tidies it. */
export function readAddress(input: RouteAddress): TypedAddress {
  const key = input.apiKey?.trim() || undefined;
  const fault = key && findKeyFault(key);
  if (fault) throw badInput(`The key ${fault}.`, "Copy it again from the provider.");

  const typed = input.baseUrl?.trim();
  return {
    key,
    preset: input.preset,
    api: input.api ? check("api", ApiName, input.api) : undefined,
    baseUrl: typed ? check("baseUrl", BaseUrl, withScheme(typed)) : undefined,
  };
}

export function isElsewhere(address: string | undefined, known: string): boolean {
  return address !== undefined && new URL(address).origin !== URL.parse(known)?.origin;
}

/** Only for this machine is plain HTTP a safe guess. */
function withScheme(address: string): string {
  const guess = URL.parse(`http://${address}`);
  return !address.includes("://") && guess && isLoopback(guess) ? `http://${address}` : address;
}

export function check<Value>(name: string, schema: z.ZodType<Value>, value: unknown): Value {
  const result = schema.safeParse(value, { reportInput: true });
  if (result.success) return result.data;

  const issues = result.error.issues.map((issue) => ({ ...issue, path: [name] }));
  const { message, hint } = explainIssues(schema, issues);
  throw badInput(`${message}.`, hint);
}

export function badInput(message: string, hint?: string): BelayError {
  return new BelayError({ layer: "usage", code: "BAD_REQUEST", message, hint });
}
