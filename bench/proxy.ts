// Measures what the sandbox's proxy costs a download: npm run bench -- proxy [--rounds N]
import { execFile, execFileSync, fork } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, statSync } from "node:fs";
import { createServer, type RequestListener } from "node:http";
import { createServer as createSecureServer } from "node:https";
import type { AddressInfo } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { parseArgs, promisify } from "node:util";
import { describeMachine, median } from "./figures.ts";

const MEGABYTE = 1_000_000;
const MEGABYTES = 200;
const MOST_COST = 0.2;
/**
 * In megabits a second, at which the server paces itself. Unpaced, no link is involved at all: the server, curl and the
 * proxy only compete for the processors, so that row shows the proxy's ceiling.
 */
const LINKS = [1000, 2500, Infinity];

type Ports = Record<"https" | "http", number>;

const { values } = parseArgs({ options: { rounds: { type: "string", default: "5" }, serve: { type: "string" } } });
if (values.serve) await serve(values.serve);
else process.exitCode = (await measure(Number(values.rounds))) ? 0 : 1;

/** In a process of its own, so that it does not share the proxy's thread. A request's path is its link's speed. */
async function serve(folder: string): Promise<void> {
  const block = randomBytes(MEGABYTE);
  const send: RequestListener = async ({ url = "" }, response) => {
    const blockMs = 8000 / Number(url.slice(1));
    const start = performance.now();
    response.writeHead(200, { "content-length": MEGABYTES * MEGABYTE });

    for (let sent = 0; sent < MEGABYTES; sent++) {
      const earlyMs = start + sent * blockMs - performance.now();
      if (earlyMs > 1) await delay(earlyMs);
      if (!response.write(block)) await once(response, "drain");
    }
    response.end();
  };

  const keys = { key: readFileSync(join(folder, "key.pem")), cert: readFileSync(join(folder, "cert.pem")) };
  const servers = [createSecureServer(keys, send), createServer(send)];
  await Promise.all(servers.map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  const [https, http] = servers.map((server) => (server.address() as AddressInfo).port);
  process.on("disconnect", () => process.exit()).send?.({ https, http });
}

/** Says whether the target is met. */
async function measure(rounds: number): Promise<boolean> {
  if (!Number.isInteger(rounds) || rounds < 1) throw new Error("--rounds takes a whole number, 1 or more.");

  const root = realpathSync(mkdtempSync(join(tmpdir(), "belay-proxy-")));
  const cwd = join(root, "project");
  const { PATH, BELAY_BWRAP } = process.env;
  const env = { PATH, BELAY_BWRAP, HOME: join(root, "home"), BELAY_HOME: join(root, "belay") };
  for (const folder of [cwd, env.HOME]) mkdirSync(folder);

  const certify = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost";
  execFileSync("openssl", certify.split(" "), { cwd, stdio: "ignore" });
  const server = fork(import.meta.filename, ["--serve", cwd]);
  const [ports] = (await once(server, "message")) as [Ports];

  const { openShell } = await import("../test/sandbox/shell.ts");
  const { bash, endRun } = await openShell(env, cwd);

  /** In megabytes a second, by curl's own clock. */
  async function download(address: URL, proxied: boolean): Promise<number> {
    // With no exception for localhost, curl takes the way of any other host. It says which port it connected to.
    const script = `curl -sSf --noproxy '' --cacert cert.pem -o download -w '%{time_total} %{remote_port}' ${address}`;
    const report = proxied
      ? (await bash(script, { hosts: [address.host] })).text
      : (await promisify(execFile)("bash", ["--norc", "-c", script], { cwd, env })).stdout;

    const [seconds, port] = report.split(" ");
    const isWhole = statSync(join(cwd, "download")).size === MEGABYTES * MEGABYTE;
    if (!isWhole || (port === address.port) === proxied) throw new Error(`The download went wrong: ${report}`);
    rmSync(join(cwd, "download"));
    return MEGABYTES / Number(seconds);
  }

  console.log(`${describeMachine()}. ${MEGABYTES} MB from a loopback server to a file, by curl.`);
  console.log(`Medians of ${rounds}, taken in turn. The proxy may cost a link ${MOST_COST * 100}% of its speed.`);
  let isMet = true;
  try {
    for (const [scheme, port] of Object.entries(ports)) {
      for (const link of LINKS) {
        const address = new URL(`${scheme}://localhost:${port}/${link}`);
        const [direct, proxied]: [number[], number[]] = [[], []];
        for (let round = 0; round < rounds; round++) {
          direct.push(await download(address, false));
          proxied.push(await download(address, true));
        }

        const cost = 1 - median(proxied) / median(direct);
        const isMissed = cost > MOST_COST;
        const speeds = `${median(direct).toFixed(0)} MB/s direct, ${median(proxied).toFixed(0)} through the proxy`;
        const name = `${scheme}, ${link < Infinity ? `${link / 1000} Gbit/s` : "unpaced"}`;
        console.log(`${name}: ${speeds}, which costs ${Math.round(cost * 100)}%${isMissed ? ": MISSED" : ""}`);
        isMet &&= !isMissed;
      }
    }
    return isMet;
  } finally {
    endRun();
    server.disconnect();
    rmSync(root, { recursive: true });
  }
}
