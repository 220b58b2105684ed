// How soon `belay chat` and Pi take a first key, and how soon they echo one while a reply streams in a long conversation.
import { once } from "node:events";
import { loadavg } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { openHome } from "../src/host/base/home.ts";
import { quoteWords } from "../src/protocol/shell-words.ts";
import { writeFiles } from "../src/testkit/folders.ts";
import { gate, type Part, reply, say } from "../src/testkit/model-server/script.ts";
import { startModelServer } from "../src/testkit/model-server/server.ts";
import { KEY, TerminalScreen } from "../src/testkit/terminal.ts";
import { describeMachine, median } from "./figures.ts";
import { install } from "./peers/install.ts";
import { MODEL, Site } from "./peers/site.ts";
import { installBuild } from "./peers/subjects/belay.ts";
import { OFFLINE, RELEASE } from "./peers/subjects/pi.ts";
import { seedHome, sessionOf } from "./seed.ts";

const MESSAGES = 2000;
const SIZE: [number, number] = [120, 40];
const KEYS = "zq".repeat(25);
const KEY_GAP_MS = 70;
const DELTA_GAP_MS = 10;
const TARGET_MS = 30;
const LIMIT_MS = 60_000;

const samples = Number(parseArgs({ options: { samples: { type: "string", default: "7" } } }).values.samples);

/** Prose, lists and code, for longer than the typing takes. */
function streamSlowly(): Part[] {
  const section = (number: number): string =>
    `## Part ${number}\n\nThe **port** was read before \`config\` had loaded, so 服务 did not start.\n\n- one\n- two\n\n` +
    `\`\`\`ts\n${"const port = config.port ?? 80; // the default\n".repeat(8)}\`\`\`\n\n`;
  const deltas =
    Array.from({ length: 60 }, (_, index) => section(index + 1))
      .join("")
      .match(/.{1,8}/gs) ?? [];
  return deltas.flatMap((delta) => [say(delta), { ...gate(), pass: () => setTimeout(DELTA_GAP_MS) }]);
}

await using model = await startModelServer(() => reply(...streamSlowly()));
const local = { api: "openai-completions", baseUrl: model.baseUrl, models: [{ id: MODEL, contextWindow: 1_000_000 }] };

interface Product {
  site: Site;
  env: NodeJS.ProcessEnv;
  fresh: string[];
  /** Makes a long conversation, and gives the command that goes on with it. */
  seed(): Promise<string[]>;
}

function setUpBelay(site: Site): Product {
  const { home, root, userHome, workspace } = site.folders;
  const env = { HOME: userHome, BELAY_HOME: home, BELAY_BWRAP: process.env.BELAY_BWRAP };
  const fresh = [process.execPath, installBuild(join(root, "package")).script, "chat"];
  writeFiles(home, { "config.json": JSON.stringify({ routes: { local } }) });

  const seed = async (): Promise<string[]> => [
    ...fresh,
    "--conversation",
    ...(await seedHome(openHome(env), { messages: MESSAGES, workspace })),
  ];
  return { site, env, fresh, seed };
}

async function setUpPi(site: Site): Promise<Product> {
  const { userHome, workspace: cwd } = site.folders;
  const fresh = [process.execPath, join(await install(RELEASE), "dist/bundle/cli.js")];
  site.configure({
    ".pi/agent/models.json": JSON.stringify({ providers: { local: { ...local, apiKey: "none" } } }),
    ".pi/agent/settings.json": JSON.stringify({ defaultProvider: "local", defaultModel: MODEL }),
  });

  async function seed(): Promise<string[]> {
    const id = crypto.randomUUID();
    const header = { type: "session", version: 3, id, timestamp: new Date().toISOString(), cwd };
    site.configure({ [`${id}.jsonl`]: `${sessionOf(0, MESSAGES).replace(/^.*/, JSON.stringify(header))}\n` });
    return [...fresh, "--session", join(userHome, `${id}.jsonl`)];
  }
  return { site, env: OFFLINE, fresh, seed };
}

/** Nothing polls, so the clock stops as the terminal has drawn it. */
function shown(screen: TerminalScreen, wanted: RegExp): Promise<void> {
  return new Promise((resolve, reject) => {
    const timer = globalThis.setTimeout(() => reject(new Error(`No ${wanted} in:\n${screen.visible}`)), LIMIT_MS);
    const check = (): void => {
      if (!wanted.test(screen.visible)) return;
      clearTimeout(timer);
      listener.dispose();
      resolve();
    };
    const listener = screen.terminal.onWriteParsed(check);
    check();
  });
}

/** Both editors stand between two rules. */
function inEditor(text: string): RegExp {
  return new RegExp(`─\\n[› ]*${text}\\n─`);
}

async function visit(
  { site, env }: Product,
  command: string[],
  isLong: boolean,
): Promise<{ readyMs: number; echoMs: number[] }> {
  const line = `stty cols ${SIZE[0]} rows ${SIZE[1]}; exec ${quoteWords(command)}`;
  const start = performance.now();
  const { child, lines } = site.start(["script", "-qefc", line, "/dev/null"], { ...env, TERM: "xterm-256color" });
  const screen = new TerminalScreen(child, SIZE);
  lines.close();
  child.stdout.resume();

  await shown(screen, isLong ? new RegExp(`\\(#${MESSAGES - 1}\\).*─{20}`, "s") : /─{20}/);
  screen.type("x");
  await shown(screen, inEditor("x"));
  const readyMs = performance.now() - start;

  const echoMs: number[] = [];
  await setTimeout(1000);
  if (isLong) {
    screen.type(KEY.enter);
    await shown(screen, /Part 1\b/);
    for (const [index, key] of [...KEYS].entries()) {
      await setTimeout(KEY_GAP_MS * (0.5 + Math.random()));
      const pressed = performance.now();
      screen.type(key);
      await shown(screen, inEditor(KEYS.slice(0, index + 1)));
      echoMs.push(performance.now() - pressed);
    }
    if (!screen.visible.includes("Working")) throw new Error(`The reply had ended:\n${screen.visible}`);
    screen.type(KEY.escape);
    await setTimeout(1000);
  }

  // In good order, so that each can write its caches.
  screen.type(KEY.ctrl("u") + KEY.ctrl("d"));
  await once(child, "close", { signal: AbortSignal.timeout(LIMIT_MS) });
  return { readyMs, echoMs };
}

await using belaySite = new Site(model);
await using piSite = new Site(model);
const products = [setUpBelay(belaySite), await setUpPi(piSite)];
const results = products.map(() => ({ fresh: [] as number[], long: [] as number[], echo: [] as number[] }));

// The first round is a rehearsal.
for (let round = 0; round <= samples; round++) {
  for (const [index, product] of products.entries()) {
    const long = await visit(product, await product.seed(), true);
    const fresh = await visit(product, product.fresh, false);
    if (round === 0) continue;

    results[index]?.fresh.push(fresh.readyMs);
    results[index]?.long.push(long.readyMs);
    results[index]?.echo.push(...long.echoMs);
  }
}

const percentile = (values: number[], share: number): number =>
  values.toSorted((one, other) => one - other)[Math.ceil(values.length * share) - 1] ?? Number.NaN;
const [belay, pi] = results.map(({ fresh, long, echo }) => ({
  "ready to type": median(fresh),
  [`the same, with ${MESSAGES} messages`]: median(long),
  "echo while streaming, median": median(echo),
  "echo, 95th percentile": percentile(echo, 0.95),
  "echo, slowest": percentile(echo, 1),
}));
if (!belay || !pi) throw new Error("A product has no results.");

console.log(`${describeMachine()}, load ${loadavg()[0]?.toFixed(1)}. Milliseconds, from ${samples} samples.`);
const round = (value = Number.NaN): number => Number(value.toFixed(1));
console.table(
  Object.fromEntries(
    Object.entries(belay).map(([name, value]) => [
      name,
      { Belay: round(value), Pi: round(pi[name as keyof typeof pi]) },
    ]),
  ),
);

const isMet = belay["ready to type"] < pi["ready to type"] && belay["echo, 95th percentile"] <= TARGET_MS;
console.log(`Ready sooner than Pi, and 95% of keys echoed within ${TARGET_MS} ms: ${isMet ? "met" : "MISSED"}.`);
process.exitCode = isMet ? 0 : 1;
