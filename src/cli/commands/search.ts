import { Argument, type Command } from "commander";
import { z } from "zod";
import { openSettings } from "../../host/base/config/settings.ts";
import { openHome } from "../../host/base/home.ts";
import { SERVICES } from "../../host/tools/web-search/services.ts";
import { WebSearch } from "../../host/tools/web-search/web-search.ts";
import { SearchService, SearchSetup, type SearchStatus, WebQuery } from "../../protocol/web-search.ts";
import { type Build, usageError } from "../command.ts";
import { readKey } from "../routes/key.ts";
import { type JsonFlag, printList } from "../routes/shared.ts";
import { exactLine, jsonLine, shorten } from "../terminal/text.ts";

interface SetFlags {
  url?: string;
  keyEnv?: string;
}

export function define(command: Command, { version }: Build): void {
  function open(): WebSearch {
    const home = openHome(process.env);
    return new WebSearch({ home, settings: openSettings(home), env: process.env, version });
  }
  command.description("set up the service that the agent searches the web with");

  command
    .command("status", { isDefault: true })
    .description("show how it is set up")
    .option("--json", "print one JSON object")
    .action((flags: JsonFlag) => show(open().status(), flags));

  command
    .command("set")
    .description("choose a service; the key of Brave or Tavily is asked for, or piped in")
    .addArgument(new Argument("<service>", "the service").choices(SearchService.options))
    .option("--url <address>", "your SearXNG server, or another address of the API")
    .option("--key-env <name>", "read the key from this variable, and store none")
    .action(async (type: SearchService, { url, keyEnv: apiKeyEnv }: SetFlags) => {
      const setup = parse(SearchSetup, { type, url, apiKeyEnv });
      const { name, keyVariable } = SERVICES[type];
      const key = keyVariable && !apiKeyEnv ? await readKey(`The key for ${name}`) : undefined;
      show(open().save(parse(SearchSetup, { ...setup, key })), {});
    });

  command
    .command("test")
    .description("search once, as the agent would")
    .argument("<query...>", "what to search for")
    .option("--json", "print one JSON list")
    .action(async (words: string[], flags: JsonFlag) => {
      const { query } = parse(WebQuery, { query: words.join(" ") });
      printList(await open().prepare(query).run(), flags, "Nothing was found.", {
        TITLE: ({ title }) => shorten(title, 60),
        ADDRESS: ({ url }) => url,
      });
    });

  command
    .command("remove")
    .description("switch web search off, and remove its stored key")
    .action(() => show(open().remove(), {}));
}

function parse<Value>(schema: z.ZodType<Value>, given: unknown): Value {
  const { data, error } = schema.safeParse(given);
  if (!error) return data;
  throw usageError(`${error.issues.map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}`).join("; ")}.`);
}

function show(status: SearchStatus, { json }: JsonFlag): void {
  const { config, keyFrom, problem } = status;
  if (json) return void process.stdout.write(jsonLine(status));

  const key = keyFrom && (keyFrom === "stored" ? "with a stored key" : `with the key in ${keyFrom}`);
  const words = config && [
    "The agent searches with",
    SERVICES[config.type].name,
    config.url && `at ${config.url}`,
    key,
  ];
  const line = problem ?? (words ? `${words.filter(Boolean).join(" ")}.` : "Web search is not set up.");
  process.stdout.write(`${exactLine(line)}\n`);
}
