// The program that runs beside Chromium, in the sandbox. Its arguments are the paths of Playwright and of Chromium.
import { createRequire } from "node:module";
import { stripVTControlCharacters } from "node:util";
import type * as Playwright from "playwright-core";
import { messageOf } from "../../../protocol/failure.ts";
import { Peer } from "../../../protocol/pipe/peer.ts";
import type { BrowserMethods, HostMethods } from "./exchange.ts";
import { Tabs } from "./tabs.ts";

/** For the browser's own connections, such as those for updates. */
const NOWHERE = { server: "http://0.0.0.0:9" };
const OWN_HOSTS = "localhost,*.localhost,127.0.0.1,[::1],0.0.0.0";
const MAX_EXPLANATION_LINES = 14;

async function launch(playwrightPath: string, executablePath: string): Promise<Tabs> {
  const { chromium }: typeof Playwright = createRequire(import.meta.url)(playwrightPath);
  const browser = await chromium.launch({ executablePath, proxy: NOWHERE, args: ["--disable-gpu", "--disable-quic"] });
  browser.on("disconnected", () => process.exit(1));

  const server = process.env.HTTPS_PROXY ?? NOWHERE.server;
  const context = await browser.newContext({ proxy: { server, bypass: OWN_HOSTS }, acceptDownloads: false });
  context.on("request", tellHost).on("page", (page) => page.on("websocket", tellHost));
  return new Tabs(context);
}

function tellHost(request: { url(): string }): void {
  peer.request("wanted", URL.parse(request.url())?.hostname ?? "").catch(() => {});
}

/** Playwright's log of a call says why it failed, such as what covers a button, and then repeats that for each try. */
function explain(error: unknown): never {
  const lines = stripVTControlCharacters(messageOf(error))
    .replace(/^\w+\.\w+: (?:Error: )?/, "")
    .split("\n")
    .map((line) => line.trim().replace(/^(?:- |\d+ × )/, ""))
    .filter((line) => line && !/^(?:Call log:|waiting \d+ms|retrying |<launching>)/.test(line));
  throw new Error([...new Set(lines)].slice(0, MAX_EXPLANATION_LINES).join("\n"));
}

const [playwrightPath = "", executablePath = ""] = process.argv.slice(2);
const tabs = launch(playwrightPath, executablePath);
tabs.catch(() => {});

const peer = new Peer<BrowserMethods, HostMethods>({
  input: process.stdin,
  output: process.stdout,
  onBadRecord: (problem) => console.error(problem),
  handlers: {
    act: (action) => tabs.then((all) => all.act(action)).then(() => null, explain),
    look: (look) => tabs.then((all) => all.look(look)).catch(explain),
  },
});
void peer.ended.then(() => process.exit(0));
