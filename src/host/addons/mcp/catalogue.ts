import { z } from "zod";
import { shorten } from "../../../protocol/visible-text.ts";
import type { Catalogue, ToolSource } from "../../broker/catalogue.ts";
import { estimateText } from "../../models/token-estimate.ts";
import { type Tool, type ToolSpec, toolSpecs } from "../../tools/tool.ts";
import type { Lease } from "./instances.ts";
import { prefixOf } from "./names.ts";
import type { Offer } from "./session.ts";
import { toolsOf } from "./tools.ts";

const SEARCH = "search_tools";
/** The servers' tools may take this much of the window, and no more than this of a large one. */
const WINDOW_SHARE = 0.2;
const MAX_TOKENS = 40_000;
/** The names in the search's own description get this many characters for each token of that room. */
const NAMES_CHARS_PER_TOKEN = 0.4;
const MAX_NAMES_CHARS = 4000;
const MAX_RESULTS = 5;
const MAX_REMEMBERED = 100;
const RESULT_CHARS = 200;

const Search = z.object({ query: z.string().trim().min(1).max(1000).describe("Keywords, or tools' exact names") });

/** What a server offered when it was last looked at. */
interface Listing {
  offer: Offer;
  tools: Tool[];
}

/** How one window and one limit on their number divide the tools. */
interface Division {
  key: string;
  /** Offered in every request. */
  fixed: ToolSpec[];
  /** Offered once they are found. */
  findable: Map<string, ToolSpec>;
  /** What is left for those. */
  room: Room;
}

interface Room {
  count: number;
  tokens: number;
}

/**
 * The servers' tools in one run. If they are too many for the provider or the window, the model gets the small
 * servers' and a search, and then what it has found. An offer changes as seldom as it can, since providers cache it.
 */
export class ServerCatalogue implements Catalogue {
  readonly #leases: Lease[];
  /** In the order of their last use. It outlives the run. */
  readonly #found: Set<string>;
  readonly #listings = new Map<Lease, Listing>();
  readonly #offered = new Set<string>();
  #byName = new Map<string, Tool>();
  #division: Division | undefined;
  #search: Tool | undefined;

  constructor(leases: Lease[], found: Set<string>) {
    this.#leases = leases;
    this.#found = found;
  }

  find(name: string): Tool | undefined {
    // Only `offer` takes in a change, so a tool stays the same from its approval to its call.
    return name === SEARCH ? this.#search : this.#byName.get(name);
  }

  sources(): ToolSource[] {
    this.#refresh();
    return [...this.#listings].map(([{ connection }, { tools }]) => ({
      prefix: prefixOf(connection.server.name),
      tools,
    }));
  }

  hasOffered(name: string): boolean {
    return this.#offered.has(name);
  }

  offer(contextWindow: number, count: number): ToolSpec[] {
    const key = `${contextWindow} ${count}`;
    if (this.#refresh() || this.#division?.key !== key) this.#division = this.#divide(key, contextWindow, count);

    const { fixed, findable, room } = this.#division;
    const left = { ...room };
    const latestFirst = [...this.#found].reverse().flatMap((name) => findable.get(name) ?? []);
    // The latest is offered whatever its size, or it could never be used.
    const kept = new Set(latestFirst.filter((spec, index) => take(left, [spec]) || (index === 0 && left.count-- > 0)));

    const specs = [...fixed, ...findable.values().filter((spec) => kept.has(spec))];
    for (const { name } of specs) this.#offered.add(name);
    return specs;
  }

  use(called: string[], offered: string[]): ToolSpec[] {
    const specs = offered.includes(SEARCH) ? called.flatMap((name) => this.#division?.findable.get(name) ?? []) : [];
    this.#remember(specs);
    return [...new Set(specs)].filter(({ name }) => !offered.includes(name));
  }

  /** Says whether any tools have changed. A server that is down keeps its tools, whose calls then say what is wrong. */
  #refresh(): boolean {
    const changed = this.#leases.filter((lease) => {
      const { state, offer } = lease.connection;
      return (state === "ready" || state === "restarting") && offer !== this.#listings.get(lease)?.offer;
    });
    if (changed.length === 0) return false;

    for (const lease of changed) this.#listings.set(lease, { offer: lease.connection.offer, tools: toolsOf(lease) });
    this.#byName = new Map([...this.#listings.values()].flatMap(({ tools }) => tools.map((tool) => [tool.name, tool])));
    return true;
  }

  #divide(key: string, contextWindow: number, count: number): Division {
    const tokens = Math.min(contextWindow * WINDOW_SHARE, MAX_TOKENS);
    const servers = this.#leases.map((lease) => ({
      name: lease.connection.server.name,
      specs: toolSpecs(this.#listings.get(lease)?.tools ?? [], contextWindow),
    }));
    const all = servers.flatMap(({ specs }) => specs);
    const room = { count, tokens };
    if (all.length === 0 || take(room, all)) return { key, fixed: all, findable: new Map(), room };

    const half = { count: count / 2, tokens: tokens / 2 };
    const smallestFirst = servers.toSorted((one, other) => tokensOf(one.specs) - tokensOf(other.specs));
    const whole = smallestFirst.filter(({ specs }) => take(half, specs));
    const rest = servers.filter((server) => !whole.includes(server));
    const findable = new Map(rest.flatMap(({ specs }) => specs.map((spec) => [spec.name, spec])));

    const namesChars = Math.min(tokens * NAMES_CHARS_PER_TOKEN, MAX_NAMES_CHARS) / rest.length;
    const lines = rest.map(({ name, specs }) => {
      const names = specs.map((spec) => spec.name.slice(prefixOf(name).length)).join(" ");
      return `${prefixOf(name)}* (${specs.length}): ${shorten(names, Math.ceil(namesChars))}`;
    });
    this.#search = this.#createSearch([...findable.values()], lines);

    const fixed = [...whole.flatMap(({ specs }) => specs), ...toolSpecs([this.#search], Infinity)];
    return { key, fixed, findable, room: { count: count - fixed.length, tokens: tokens - tokensOf(fixed) } };
  }

  #createSearch(findable: ToolSpec[], lines: string[]): Tool<z.infer<typeof Search>> {
    const search = (query: string): string => {
      const matches = rank(findable, query);
      const best = matches.slice(0, MAX_RESULTS);
      if (best.length === 0) return "No tool matches. Try other words.";

      this.#remember(best.toReversed());
      const found = best.map(({ name, description }) => `${name}: ${shorten(description, RESULT_CHARS)}`);
      const more = matches.length > best.length ? [`${matches.length - best.length} more match less well.`] : [];
      return ["You can now call these:", ...found, ...more].join("\n");
    };

    return {
      name: SEARCH,
      category: "info",
      description: ["Finds more tools, which you can then call. These servers have them:", ...lines].join("\n"),
      parameters: Search,
      describe: ({ query }) => query,
      plan: ({ query }) => ({
        target: query,
        needs: [{ kind: "own" }],
        prepare: async () => ({
          preview: { kind: "arguments", provider: "Belay", json: JSON.stringify({ query }) },
          run: async () => ({ state: "completed", text: search(query) }),
        }),
      }),
    };
  }

  #remember(specs: ToolSpec[]): void {
    const found = this.#found;
    for (const { name } of specs) {
      found.delete(name);
      found.add(name);
    }
    for (const name of [...found].slice(0, -MAX_REMEMBERED)) found.delete(name);
  }
}

function tokensOf(specs: ToolSpec[]): number {
  return estimateText(JSON.stringify(specs));
}

/** Takes room for all of them, or for none. */
function take(room: Room, specs: ToolSpec[]): boolean {
  const tokens = tokensOf(specs);
  if (specs.length > room.count || tokens > room.tokens) return false;

  room.count -= specs.length;
  room.tokens -= tokens;
  return true;
}

/** The best first. A tool's exact name wins. A word counts for more the rarer it is, and most as a word of the name. */
function rank(specs: ToolSpec[], query: string): ToolSpec[] {
  const exact = query.toLowerCase().split(/[^\w-]+/);
  const entries = specs.map((spec) => {
    const name = spec.name.toLowerCase();
    const isNamed = exact.some((word) => word === name || (/[_-]/.test(word) && name.endsWith(`__${word}`)));
    const text = `${name} ${spec.description.toLowerCase()}`;
    return { spec, text, ofName: wordsOf(spec.name), score: isNamed ? 1000 : 0 };
  });

  for (const word of new Set(wordsOf(query))) {
    const whole = new RegExp(`(?<![a-z0-9])${word}s?(?![a-z0-9])`);
    const matching = entries.filter(({ text }) => text.includes(word));
    const rarity = Math.log(1 + entries.length / matching.length);
    for (const entry of matching)
      entry.score += rarity * (entry.ofName.includes(word) ? 4 : whole.test(entry.text) ? 2 : 1);
  }
  return entries
    .filter(({ score }) => score > 0)
    .sort((one, other) => other.score - one.score)
    .map(({ spec }) => spec);
}

/** In lower case and with no plural ending. Chinese has no spaces, so each character counts as a word. */
function wordsOf(text: string): string[] {
  const spaced = text.replace(/(?<=\p{Ll})(?=\p{Lu})|(?=\p{sc=Han})|(?<=\p{sc=Han})/gu, " ").toLowerCase();
  return (spaced.match(/[\p{L}\p{N}]+/gu) ?? []).map((word) => word.replace(/(?<=\w{3})s$/, ""));
}
