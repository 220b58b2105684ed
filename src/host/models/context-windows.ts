import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Api, Model } from "@earendil-works/pi-ai";
import { toFailure } from "../../protocol/failure.ts";
import { DEFAULT_API } from "./definitions.ts";
import {
  inspectServer,
  loadInLmStudio,
  loadInOllama,
  type ServerAddress,
  type ServerReport,
  windowIn,
} from "./discover.ts";
import type { Network } from "./network.ts";
import type { Target } from "./routes.ts";
import { configuredModel, type Route } from "./routes.ts";

/** A server may be started again with another window at any time. */
const FRESH_MS = 60_000;
const HURRIED_WAIT_MS = 500;

/** What this process knows of one route at one address. */
interface Knowledge {
  report?: ServerReport;
  asking?: Promise<void>;
  expiresAt: number;
  /** By model: the window that a refusal named, or that Ollama loaded it with. */
  learnt: Map<string, number>;
  /** By model and wanted window: Ollama's loads since the report. */
  loads: Map<string, Promise<number | undefined>>;
}

/** The context windows that servers really have, which are often far smaller than a model was trained for. */
export class ContextWindows {
  readonly #network: Network;
  readonly #known = new Map<string, Knowledge>();

  constructor(network: Network) {
    this.#network = network;
  }

  /** The route with all that has been learnt so far. It asks nobody. */
  apply(route: Route): Route {
    const { report, learnt } = this.#knowledgeOf(route);
    if (!report && learnt.size === 0) return route;

    const models = route.models.map((model): Model<Api> => {
      const told = learnt.get(model.id) ?? (report && windowIn(report, model.id));
      if (!told) return model;
      return { ...model, contextWindow: Math.min(told, configuredModel(route, model.id)?.contextWindow ?? told) };
    });
    return { ...route, models, ollamaRoot: report?.ollamaRoot };
  }

  /** For a listing. It loads no model, and in a hurry waits only briefly. */
  async refresh(route: Route, hurried: boolean): Promise<void> {
    const asking = this.#ask(route);
    await (asking && hurried ? Promise.race([asking, sleep(HURRIED_WAIT_MS, undefined, { ref: false })]) : asking);
  }

  /** For a model that is about to be used. After `signal`, it gives what is known by then. Never rejects. */
  async learn({ route, model }: Target, signal?: AbortSignal): Promise<Target> {
    const stopped = Promise.withResolvers<unknown>();
    using _onStop = signal && addAbortListener(signal, stopped.resolve);
    await Promise.race([this.#askAbout(route, model.id), stopped.promise]);

    const informed = this.apply(route);
    return { route: informed, model: informed.models.find(({ id }) => id === model.id) ?? model };
  }

  /** Takes in the window that a refusal named, if it is less than was believed. */
  noteRefusal({ route, model }: Target, window: number | undefined): void {
    const known = this.#knowledgeOf(route);
    if (window && window < model.contextWindow) known.learnt.set(model.id, window);
    known.expiresAt = 0;
  }

  forget(route: Route): void {
    this.#known.delete(keyOf(route));
  }

  async #askAbout(route: Route, modelId: string): Promise<void> {
    const known = this.#knowledgeOf(route);
    await this.#ask(route);

    // LM Studio and Ollama have a window only for a loaded model, and would silently cut a request that is too long.
    const { report, loads, learnt } = known;
    if (report?.unloaded?.includes(modelId)) {
      // The request that follows meets the same failure, and reports it.
      await loadInLmStudio(this.#network, addressOf(route), modelId).catch(() => {});
      known.expiresAt = 0;
      await this.#ask(route);
    }
    if (!report?.ollamaRoot) return;

    const wanted = configuredModel(route, modelId)?.contextWindow;
    const key = JSON.stringify([modelId, wanted]);
    const load = loads.get(key) ?? loadInOllama(this.#network, addressOf(route), report.ollamaRoot, modelId, wanted);
    loads.set(key, load);

    // The request that follows meets the same failure, and reports it.
    const window = await load.catch(() => void loads.delete(key));
    if (window) learnt.set(modelId, window);
  }

  #ask(route: Route): Promise<void> | undefined {
    const known = this.#knowledgeOf(route);
    if (!route.isServer || route.problem) return undefined;

    if (!known.asking && Date.now() >= known.expiresAt) known.asking = this.#renew(route, known);
    // A server that had nothing to tell is not worth a second wait.
    return known.report?.models.length === 0 ? undefined : known.asking;
  }

  async #renew(route: Route, known: Knowledge): Promise<void> {
    try {
      const report = await inspectServer(this.#network, addressOf(route));
      const isOutdated = (id: string): boolean => windowIn(report, id) !== (known.report && windowIn(known.report, id));
      for (const id of known.learnt.keys()) if (known.report && isOutdated(id)) known.learnt.delete(id);

      known.report = report;
      known.loads.clear();
      known.expiresAt = Date.now() + FRESH_MS;
    } catch (error) {
      // One that is not running yet is asked again by the next request.
      if (toFailure(error).code === "TRANSPORT") return;
      known.report ??= { models: [] };
      known.expiresAt = Date.now() + FRESH_MS;
    } finally {
      known.asking = undefined;
    }
  }

  #knowledgeOf(route: Route): Knowledge {
    const known = this.#known.get(keyOf(route)) ?? { expiresAt: 0, learnt: new Map(), loads: new Map() };
    this.#known.set(keyOf(route), known);
    return known;
  }
}

function addressOf({ baseUrl, accounts: [account], config, models }: Route): ServerAddress {
  return { api: models[0]?.api ?? config.api ?? DEFAULT_API, baseUrl: account?.endpoint ?? baseUrl, account };
}

function keyOf(route: Route): string {
  return `${route.id} ${addressOf(route).baseUrl}`;
}
