import { readdirSync, readFileSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Files, writeFiles } from "../../src/testkit/folders.ts";
import { type Step, say } from "../../src/testkit/model-server/script.ts";
import { fetchOnce, startMachine } from "../toolchains/machine.ts";
import { listPackages, packScript } from "../toolchains/npm-mirror.ts";

const FROM_NPM = [
  "@modelcontextprotocol/server@2.6.0",
  "@modelcontextprotocol/server-everything@2026.8.31",
  "@modelcontextprotocol/server-filesystem@2026.8.31",
  "@modelcontextprotocol/server-memory@2026.8.31",
  "@modelcontextprotocol/server-sequential-thinking@2026.8.31",
  "@playwright/mcp@0.0.86",
  // The fetch server installs these for its first page.
  "@mozilla/readability",
  "jsdom",
  "minimist",
];
const FROM_PYPI = ["mcp-server-fetch==2026.10.24", "mcp-server-git==2026.10.19", "mcp-server-time==2026.10.19"];

const DOWNLOAD = `python3 -m pip install --target uv uv==0.14.0
version=$(/usr/bin/python3 -c 'import platform; print(platform.python_version())')
python3 -m pip download --dest wheels --only-binary :all: --python-version "$version" ${FROM_PYPI.join(" ")}`;

function listWheels(folder: string): Files {
  return Object.fromEntries(
    readdirSync(folder).map((wheel) => [
      `simple/${wheel.split("-")[0].toLowerCase().replaceAll("_", "-")}/index.html`,
      `<!DOCTYPE html><a href="/wheels/${wheel}">${wheel}</a>`,
    ]),
  );
}

export const fetchPackages = () => fetchOnce("mcp-node", packScript(FROM_NPM));

/** A person who has never run these servers, and whose mirror for npm and for Python is on loopback. */
export async function startWithMirror(files: Files = {}) {
  const [node, python] = [await fetchPackages(), await fetchOnce("mcp-python", DOWNLOAD)];
  const machine = await startMachine(files);
  const { mirror, url, userHome, home, model } = machine;

  symlinkSync(join(node, "packed"), join(mirror, "packed"));
  symlinkSync(join(python, "wheels"), join(mirror, "wheels"));
  writeFiles(mirror, { ...listPackages(node, url), ...listWheels(join(python, "wheels")) });
  writeFiles(userHome, {
    ".cache/ms-playwright/.links/earlier": "",
    ".local/share/uv/python/.lock": "",
    ".npmrc": `registry=${url}\n`,
    ".config/uv/uv.toml": `python-downloads = "never"\n\n[[index]]\nurl = "${url}/simple"\ndefault = true\n`,
  });
  await machine.install(join(python, "uv/bin"), ".local/bin");
  machine.env.PATH = [join(userHome, ".local/bin"), dirname(process.execPath), "/usr/bin", "/bin"].join(":");

  return Object.assign(machine, {
    configure(mcpServers: object) {
      const config = JSON.parse(readFileSync(join(home, "config.json"), "utf8"));
      writeFiles(home, { "config.json": JSON.stringify({ ...config, mcpServers }) });
    },

    /** A new conversation with nobody to ask, and no host allowed. It has the result of each step. */
    async turn(steps: Step[], { text = "Go", flags = [] as string[] } = {}) {
      const first = model.requests.length;
      model.append(...steps, say("Done"));
      const ended = await machine.run([text, "--mode", "yolo", ...flags], {});

      const [{ id }] = machine.sql("SELECT id FROM conversations ORDER BY rowid DESC");
      const hosts = JSON.parse((await machine.cli(["conversations", "hosts", String(id), "--json"], {})).stdout);
      const [request, ...later] = model.requests.slice(first);
      return { ...ended, hosts, request, results: later.map(({ toolResults }) => toolResults.at(-1)) };
    },

    async listed() {
      return JSON.parse((await machine.cli(["mcp", "list", "--json"], {})).stdout);
    },
  });
}
