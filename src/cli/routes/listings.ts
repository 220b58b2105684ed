import type { RouteSetup } from "../../host/models/setup.ts";
import { describeFailure } from "../../protocol/failure.ts";
import type { FoundModel } from "../../protocol/models.ts";
import { formatPrice } from "../../protocol/prices.ts";
import { EXIT } from "../exit.ts";
import { printNotice } from "../terminal/output.ts";
import { type JsonFlag, printList } from "./shared.ts";

const NO_MODELS =
  'No model is ready. Add a provider with "belay auth add anthropic", or a server with "belay models add".';

export async function listModels(setup: RouteSetup, flags: JsonFlag): Promise<void> {
  const routes = await setup.listRoutes(true);
  const defaultModel = await setup.findDefault();
  const models = routes
    .filter(({ problem }) => !problem)
    .flatMap(({ id, models }) => models.map((model) => ({ ...model, route: id, default: model.ref === defaultModel })));

  printList(models, flags, NO_MODELS, {
    MODEL: ({ ref }) => ref,
    CONTEXT: ({ contextWindow }) => String(contextWindow),
    PRICE: showPrice,
    NOTES: (model) =>
      [model.default && "default", model.images && "images", model.thinking && "thinking"].filter(Boolean).join(", "),
  });

  const assumed = models.find(({ contextAssumed }) => contextAssumed);
  if (assumed) printNotice(`A context of ${assumed.contextWindow} is assumed until a model's server tells it.`);
  for (const { id, problem } of routes) if (problem) printNotice(`${id}: ${problem}`);
}

export async function discoverModels(
  setup: RouteSetup,
  target: string,
  flags: JsonFlag & { api?: string },
): Promise<void> {
  const isAddress = /[/:]/.test(target);
  const search = isAddress ? { baseUrl: target } : { routeId: (await setup.getRoute(target)).id };

  printList(await setup.discoverModels({ ...search, api: flags.api }), flags, "The server lists no models.", {
    MODEL: ({ id }) => id,
    CONTEXT: ({ contextWindow }) => contextWindow?.toString(),
    PRICE: showPrice,
  });
}

export async function testConnection(setup: RouteSetup, target: string, flags: JsonFlag): Promise<void> {
  const [routeId = "", ...rest] = target.split("/");
  const { describeTools } = await import("../../host/tools/registry.ts");
  const results = await setup.testRoute(routeId, rest.join("/") || undefined, describeTools);

  printList(results, flags, "", {
    ACCOUNT: ({ account }) => account ?? "(no key)",
    MODEL: ({ model }) => model,
    RESULT: ({ failure, durationMs }) =>
      failure ? `${failure.code}: ${describeFailure(failure)}` : `answered in ${durationMs} ms`,
  });
  if (results.some(({ failure }) => failure)) process.exitCode = EXIT.failed;
}

function showPrice({ cost, credits }: Pick<FoundModel, "cost" | "credits">): string | undefined {
  if (!cost) return credits;
  const { input, output, cacheRead = input } = cost;
  if (input + output === 0) return "free";
  return `${formatPrice(input)} in, ${formatPrice(output)} out, ${formatPrice(cacheRead)} cached`;
}
