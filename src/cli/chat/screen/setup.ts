import type { Api } from "../../../protocol/api.ts";
import { BelayError, describeFailure } from "../../../protocol/failure.ts";
import type { ProviderInfo, RouteInfo } from "../../../protocol/models.ts";
import { exactLine } from "../../terminal/text.ts";
import { choose, pick, prompt } from "./panels.ts";
import type { Stage } from "./stage.ts";

/** Walks the person through adding a route, and tries it. Gives the model's name, or nothing if they gave up. */
export async function addModel(api: Api, stage: Stage): Promise<string | undefined> {
  const providers = await api.listProviders({});
  const options = providers.map((provider) => ({
    label: provider.name,
    detail: provider.kind === "hosted" ? "hosted, with a key" : "a server at an address",
    answer: provider,
  }));

  for (;;) {
    const provider = await stage.ask(pick("Where does the model run?", options));
    if (!provider) return undefined;

    const route = await addRoute(api, stage, provider);
    const ref = route && (await chooseModel(api, stage, route));
    if (ref) return ref;
  }
}

async function addRoute(api: Api, stage: Stage, provider: ProviderInfo): Promise<RouteInfo | undefined> {
  const { id, kind, name, preset, keyVariable } = provider;
  let { baseUrl } = provider;

  for (;;) {
    if (kind === "server") {
      const hint = "Such as http://127.0.0.1:8000/v1";
      baseUrl = (await stage.ask(prompt(`The address of ${name}`, { value: baseUrl, hint })))?.trim();
      if (!baseUrl) return undefined;
    }
    const kept = "It is kept in credentials.json, which only you can read.";
    const hint = kind === "server" ? `Enter, if it needs none. ${kept}` : `${kept} Belay also reads ${keyVariable}.`;
    const apiKey = (await stage.ask(prompt(`Your key for ${name}`, { hint, isSecret: true })))?.trim();
    if (apiKey === undefined || (kind === "hosted" && !apiKey)) return undefined;

    try {
      if (kind === "hosted") return await api.saveRoute({ params: { routeId: id }, body: { apiKey } });

      const address = { api: provider.api, preset, baseUrl, apiKey };
      const isListed = (await api.discoverModels({ body: address })).length > 0;
      const typed = isListed ? "" : await stage.ask(prompt("The server lists no models. What is the model's name?"));
      if (!isListed && !typed?.trim()) return undefined;

      const body = { ...address, models: typed ? [typed.trim()] : [] };
      return await api.saveRoute({ params: { routeId: await freeName(api, id) }, body });
    } catch (error) {
      if (!(error instanceof BelayError)) throw error;
      stage.say(describeFailure(error.failure), "red");
    }
  }
}

async function freeName(api: Api, wanted: string): Promise<string> {
  const taken = new Set((await api.getStatus({})).routes.map(({ id }) => id));
  let name = wanted;
  for (let number = 2; taken.has(name); number++) name = `${wanted}-${number}`;
  return name;
}

async function chooseModel(api: Api, stage: Stage, route: RouteInfo): Promise<string | undefined> {
  const { defaultModel } = await api.getStatus({});
  const options = route.models.map((model) => ({
    label: model.id,
    answer: model,
    isCurrent: model.ref === defaultModel,
  }));
  if (options.length === 0) stage.say(route.problem ?? "It offers no model.", "red");

  while (options.length > 0) {
    const model = await stage.ask(pick("Which model?", options));
    if (!model) break;

    stage.say(`Trying ${model.ref} with one short request…`);
    const [{ failure } = {}] = await api.testRoute({ params: { routeId: route.id }, body: { model: model.id } });
    if (!failure) return model.ref;

    const next = await stage.ask(
      choose(
        "That did not work",
        [exactLine(describeFailure(failure))],
        [
          { key: "m", label: "try another model", answer: "model" },
          { key: "k", label: "start again, with another key or address", answer: "again" },
          { key: "y", label: "use it all the same", answer: "keep" },
        ],
      ),
    );
    if (next === "keep") return model.ref;
    if (next !== "model") break;
  }
  return undefined;
}
