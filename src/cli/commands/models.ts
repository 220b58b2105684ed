import { type Command, Option } from "commander";
import type { RouteSetup } from "../../host/models/setup.ts";
import type { RouteInput } from "../../protocol/models.ts";
import { type Build, usageError } from "../command.ts";
import { readKey } from "../routes/key.ts";
import { discoverModels, listModels, testConnection } from "../routes/listings.ts";
import { type JsonFlag, printList, withRoutes } from "../routes/shared.ts";
import { printNotice } from "../terminal/output.ts";

interface AddFlags extends Pick<RouteInput, "api" | "preset"> {
  url?: string;
  model?: string[];
  askKey?: boolean;
}

interface ChoiceFlags extends JsonFlag {
  clear?: boolean;
}

export function define(command: Command, build: Build): void {
  command.description("list models, and add, test, enable or remove routes");

  function run<Args extends unknown[]>(
    work: (setup: RouteSetup, ...args: Args) => Promise<void>,
  ): (...args: Args) => Promise<void> {
    return (...args) => withRoutes(build, (setup) => work(setup, ...args));
  }
  const action = (name: string, description: string): Command =>
    command.command(name, { isDefault: name === "list" }).description(description);
  const listing = (name: string, description: string): Command =>
    action(name, description).option("--json", "print one JSON list");

  listing("list", "list the models that can be used").action(run(listModels));
  listing("test", "send one short request with each account")
    .argument("<route>", "the route's name, or ROUTE/MODEL to pick the model")
    .action(run(testConnection));
  listing("discover", "list the models that a route's server, or an address, offers")
    .argument("<route>", "the route's name, or a server's address")
    .option("--api <name>", "for an address: the API that it speaks")
    .action(run(discoverModels));

  action("add", "add a route, or change its address or models")
    .argument("<route>", "the route's name")
    .option("--url <address>", "the server's address")
    .option("--api <name>", "the API that it speaks (default: openai-completions)")
    .addOption(new Option("--preset <name>", "the kind of gateway").choices(["codebuddy"]))
    .option("--model <ids...>", "the models to offer (default: all that it lists)")
    .option("--ask-key", "also store a key, typed unseen or piped in")
    .action(run(add));
  action("remove", "remove a route and its stored keys").argument("<route>", "the route's name").action(run(remove));
  action("enable", "turn a route on")
    .argument("<route>", "the route's name")
    .action(run((setup, id: string) => turn(setup, id, true)));
  action("disable", "turn a route off, keeping its settings")
    .argument("<route>", "the route's name")
    .action(run((setup, id: string) => turn(setup, id, false)));

  listing("default", "show or set the default ROUTE/MODEL")
    .argument("[model]", "the new default, as ROUTE/MODEL")
    .option("--clear", "go back to the first usable route's first model")
    .action(run(chooseDefault));
  listing("fallback", "show or set the models that take over, in order")
    .argument("[models...]", "the new list, each as ROUTE/MODEL")
    .option("--clear", "have no fallback models")
    .action(run(chooseFallbacks));
}

async function add(setup: RouteSetup, id: string, { url, api, preset, model, askKey }: AddFlags): Promise<void> {
  const apiKey = askKey ? await readKey(`API key for ${id}`) : undefined;
  if (askKey && !apiKey?.trim()) throw usageError("The key is empty.");

  const { problem, models } = await setup.saveRoute(id, { baseUrl: url, api, preset, models: model, apiKey });
  printNotice(
    problem
      ? `Saved. ${problem}`
      : `Saved ${id}, with ${models.length} ${models.length === 1 ? "model" : "models"}. Try it with: belay models test ${id}`,
  );
}

async function remove(setup: RouteSetup, id: string): Promise<void> {
  await setup.removeRoute(id);
  printNotice(`Removed ${id} and its stored keys.`);
}

async function turn(setup: RouteSetup, id: string, enabled: boolean): Promise<void> {
  const before = setup.getDefaults().defaultModel;
  await setup.saveRoute(id, { enabled });
  printNotice(`${id} is ${enabled ? "on" : "off"}.`);
  if (before !== setup.getDefaults().defaultModel)
    printNotice(`The default model is now ${(await setup.findDefault()) ?? "none"}.`);
}

async function chooseDefault(setup: RouteSetup, ref: string | undefined, flags: ChoiceFlags): Promise<void> {
  if (ref !== undefined || flags.clear) await setup.saveDefaults({ defaultModel: ref ?? null });

  await setup.listRoutes(true);
  const chosen = setup.getDefaults().defaultModel ?? (await setup.findDefault());
  printList(chosen ? [chosen] : [], flags, "No model is set up.", { DEFAULT: String });
}

async function chooseFallbacks(setup: RouteSetup, refs: string[], flags: ChoiceFlags): Promise<void> {
  if (refs.length > 0 || flags.clear) await setup.saveDefaults({ fallbackModels: refs });
  printList(setup.getDefaults().fallbackModels, flags, "There are no fallback models.", { FALLBACK: String });
}
