import {
  createEventBus,
  createExtensionRuntime,
  type Extension,
  type ExtensionFactory,
  type LoadExtensionsResult,
  VERSION,
} from "@earendil-works/pi-coding-agent";
import satisfies from "semver/functions/satisfies.js";
import { causeOf } from "../protocol/failure.ts";
import type { Text } from "../protocol/phrases/fill.ts";
import { PhrasedError, say } from "../protocol/phrases/say.ts";
import type { ExtensionSpec, Loaded, Loading } from "../protocol/pipe/extensions.ts";
import { type Mediation, mediate } from "./api.ts";
import type { Link } from "./link.ts";
import { createImporter } from "./modules.ts";
import { applyDefaults, copySettings, linkTemplates } from "./pi-folder.ts";
import { loadExtensionFromFactory } from "./pi-internals.ts";

interface Member {
  spec: ExtensionSpec;
  /** One for each of its entry modules. */
  parts: Extension[];
  found: Mediation["found"];
  error?: Text;
}

/** Loads extensions, and keeps the host told of what they offer. */
export class Registry {
  readonly loaded: LoadExtensionsResult = { extensions: [], errors: [], runtime: createExtensionRuntime() };
  readonly #link: Link;
  readonly #bus = createEventBus();
  readonly #members: Member[] = [];
  #complete = false;

  constructor(link: Link) {
    this.#link = link;
  }

  async load({ extensions: specs, cwd, compiledFolder, templatesFolder, settings }: Loading): Promise<Loaded[]> {
    const importFactory = createImporter(this.#link, compiledFolder);
    if (settings) copySettings(settings);
    linkTemplates(templatesFolder);

    for (const spec of specs) {
      const member: Member = { spec, parts: [], found: { routes: [], unsupported: [] } };
      this.#members.push(member);
      try {
        checkVersion(spec);
        applyDefaults(spec);
        for (const entry of spec.entries) {
          const load = async (): Promise<Extension> => this.#start(member, await importFactory(entry), entry, cwd);
          member.parts.push(await this.#link.timed(spec, "loading", load));
        }
        this.loaded.extensions.push(...member.parts);
      } catch (error) {
        Object.assign(member, { parts: [], found: { routes: [], unsupported: [] }, error: causeOf(error) });
      }
    }

    const report = this.#report();
    this.#dropLaterCommands();
    this.#complete = true;
    return report;
  }

  #start({ spec, found }: Member, factory: unknown, entry: string, cwd: string): Promise<Extension> {
    if (typeof factory !== "function") throw new PhrasedError(say("extensions.noFactory", { entry }));

    const { runtime } = this.loaded;
    for (const [name, value] of Object.entries(spec.flags)) {
      if (!runtime.flagValues.has(name)) runtime.flagValues.set(name, value);
    }

    const onChange = (): void => {
      if (this.#complete) this.#link.send(this.#link.host.request("report", this.#report()));
    };
    const mediation = { link: this.#link, spec, found, onChange };
    const mediated: ExtensionFactory = (pi) => factory(mediate(pi, mediation));
    return loadExtensionFromFactory(mediated, cwd, this.#bus, runtime, entry);
  }

  /** Pi would number all commands of one name, and leave the name itself to none. */
  #dropLaterCommands(): void {
    const taken = new Set<string>();
    for (const { commands } of this.loaded.extensions) {
      for (const name of commands.keys()) {
        if (taken.has(name)) commands.delete(name);
        taken.add(name);
      }
    }
  }

  #report(): Loaded[] {
    const describe = ({ name, description = "" }: { name: string; description?: string }): Loaded["flags"][number] => ({
      name,
      description,
    });

    return this.#members.map(({ spec, parts, found, error }) => ({
      key: spec.key,
      tools: parts.flatMap(({ tools }) => [...tools.keys()]),
      commands: parts.flatMap(({ commands }) => Array.from(commands.values(), describe)),
      flags: parts.flatMap(({ flags }) => Array.from(flags.values(), describe)),
      hooks: parts.flatMap(({ handlers }) => [...handlers.keys()]),
      ...found,
      error,
    }));
  }
}

function checkVersion({ piRange }: ExtensionSpec): void {
  if (piRange && !satisfies(VERSION, piRange))
    throw new PhrasedError(say("extensions.needsPi", { range: piRange, version: VERSION }));
}
