import type { Failure } from "../../../protocol/failure.ts";
import type { ResolvedModel } from "../../models/models.ts";
import type { RunHandle } from "../../run/handle.ts";
import type { Meter } from "../../run/meter.ts";

/** Gives other agents their model on loopback, so that they hold no key and get the route's retries and budget. */
export interface ModelEndpoint {
  lease(): Promise<Lease>;
}

/** One conversation's way in. It speaks OpenAI's chat completions, whatever the route behind it does. */
export interface Lease {
  /** With `/v1`. */
  readonly baseUrl: string;
  readonly token: string;
  /** Why the run's latest step failed, if it did. It says more than the agent's account of it. */
  readonly failure: Failure | undefined;
  /** Requests are answered only during a run: until the result is disposed of. */
  serve(scope: RunHandle, model: ResolvedModel): Disposable;
  /** The arguments that the model gave a call in this run, for an agent that does not tell them. */
  argumentsOf(callId: string): unknown;
  close(): void;
}

export function modelEndpoint(meter: Pick<Meter, "ask">): ModelEndpoint {
  return { lease: async () => (await import("./lease.ts")).openLease(meter) };
}

/** Variables that keep an agent's requests to the endpoint, and their token, away from a proxy. */
export function bypassProxy(env: NodeJS.ProcessEnv): Record<string, string> {
  const direct = [env.NO_PROXY ?? env.no_proxy, "127.0.0.1"].filter(Boolean).join(",");
  return { NO_PROXY: direct, no_proxy: direct };
}
