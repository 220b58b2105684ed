import { BelayError } from "../../../protocol/failure.ts";
import { say, worded } from "../../../protocol/phrases/say.ts";
import type { SearchConfig, SearchHit, SearchSetup, SearchStatus } from "../../../protocol/web-search.ts";
import { Credentials } from "../../base/config/credentials.ts";
import type { Settings } from "../../base/config/settings.ts";
import type { Home } from "../../base/home.ts";
import type { Search } from "./request.ts";
import { SERVICES } from "./services.ts";

const HINT = say("models.setUpSearch");

interface WebSearchParts {
  home: Home;
  settings: Settings;
  env: NodeJS.ProcessEnv;
  version: string;
}

/** The search service that the person has set up, and its key. */
export class WebSearch {
  readonly #parts: WebSearchParts;
  readonly #credentials: Credentials;

  constructor(parts: WebSearchParts) {
    this.#parts = parts;
    this.#credentials = new Credentials(parts.home);
  }

  status(): SearchStatus {
    const config = this.#parts.settings.current().search;
    if (!config) return {};

    const { name, keyVariable } = SERVICES[config.type];
    const { from } = this.#keyOf(config) ?? {};
    const lack = say("models.searchNeedsKey", { name, apiKeyEnv: config.apiKeyEnv ?? keyVariable ?? "" });
    return worded({ config, keyFrom: from, problem: keyVariable && !from ? lack : undefined });
  }

  /** A key is stored for one address, so a change of address never sends it to another. */
  save({ key, ...config }: SearchSetup): SearchStatus {
    const { origin } = addressOf(config);
    const kept = key || this.#credentials.searchKey(origin);
    this.#parts.settings.update(() => [{ path: ["search"], value: config }]);
    this.#credentials.setSearchKey(kept && SERVICES[config.type].keyVariable ? { origin, key: kept } : undefined);
    return this.status();
  }

  remove(): SearchStatus {
    this.#parts.settings.update(({ search }) => (search ? [{ path: ["search"], value: undefined }] : []));
    this.#credentials.setSearchKey(undefined);
    return this.status();
  }

  /** Throws if it is not set up. The search goes where `host` says, whatever the settings say by then. */
  prepare(query: string): { host: string; run(more?: Pick<Search, "signal" | "onContact">): Promise<SearchHit[]> } {
    const { config, problem } = this.status();
    if (!config || problem) {
      const message = problem ?? say("models.noSearch");
      throw new BelayError({ layer: "config", code: "NO_SEARCH", message, hint: HINT });
    }

    const { env, version } = this.#parts;
    const address = addressOf(config);
    const search = {
      service: SERVICES[config.type],
      address,
      key: this.#keyOf(config)?.key ?? "",
      query,
      env,
      version,
    };
    return {
      host: address.host,
      run: async (more) => (await import("./request.ts")).requestHits({ ...search, ...more }),
    };
  }

  #keyOf(config: SearchConfig): { key: string; from: string } | undefined {
    const { keyVariable } = SERVICES[config.type];
    if (!keyVariable) return undefined;

    const stored = config.apiKeyEnv ? undefined : this.#credentials.searchKey(addressOf(config).origin);
    if (stored) return { key: stored, from: "stored" };

    const from = config.apiKeyEnv ?? keyVariable;
    const key = this.#parts.env[from]?.trim();
    return key ? { key, from } : undefined;
  }
}

/** People give a server's address with a slash at its end, or with some or all of the API's path. */
function addressOf({ type, url }: SearchConfig): URL {
  const { origin, path } = SERVICES[type];
  const address = new URL(url ?? origin ?? "");
  const given = address.pathname.replace(/\/+$/, "");
  const starts = path.split("/").map((_, count, parts) => parts.slice(0, count + 1).join("/"));

  address.pathname = given + path.slice(starts.findLast((start) => given.endsWith(start))?.length);
  return address;
}
