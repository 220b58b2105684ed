// The main job on a real model and real servers: npm run test:model -- --help
import { join } from "node:path";
import { Command, Option } from "commander";
import { launchChromium } from "../src/testkit/browser.ts";
import { installModel } from "./real-model/install.ts";
import { doMainJob, inPage, TERMINAL } from "./real-model/job.ts";
import { SERVERS } from "./real-model/servers.ts";

interface Flags {
  servers: (keyof typeof SERVERS)[];
  windows: string[];
  screenshots?: string;
  json?: boolean;
}

const names = Object.keys(SERVERS);
const flags = new Command("npm run test:model --")
  .description("Has a real model read a file, edit one and run a command, from the terminal and from the page.")
  .addOption(new Option("--servers <names...>").choices(names).default(names))
  .addOption(new Option("--windows <tokens...>").choices(["4096", "8192"]).default(["4096", "8192"]))
  .option("--screenshots <folder>", "keep a picture of the page after each turn")
  .option("--json", "print each finding as a line of JSON")
  .parse()
  .opts<Flags>();

const installation = await installModel();
await using browser = await launchChromium();
const page = await browser.newPage({ viewport: { width: 1280, height: 800 }, reducedMotion: "reduce" });

for (const name of flags.servers) {
  for (const window of flags.windows.map(Number)) {
    await using server = await SERVERS[name](installation, window);
    let pictures = 0;
    const photograph = async (): Promise<unknown> =>
      flags.screenshots && page.screenshot({ path: join(flags.screenshots, `${name}-${window}-${++pictures}.png`) });

    for (const surface of [TERMINAL, inPage(page, photograph)]) {
      for await (const { holds, text: step, detail } of doMainJob(name, server, window, surface)) {
        const text = `${name} at ${window}, ${surface.name}: ${step}`;
        if (!holds) process.exitCode = 1;

        if (flags.json) console.log(JSON.stringify({ holds, text, detail }));
        else console.log(holds ? `✓ ${text}` : `✗ ${text}\n${detail}`);
      }
    }
  }
}
