import { execFile } from "node:child_process";
import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect } from "vitest";
import { cacheFolder } from "../../bin/launcher/places.js";
import { startApp } from "../../src/testkit/app.ts";
import { type Files, writeFiles } from "../../src/testkit/folders.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { serve } from "../sandbox/place.ts";

export const TOKEN = "the-persons-own-token";

/** Runs a script with this machine's own settings, outside Belay. */
export async function onThisMachine(script: string, cwd?: string) {
  return (await promisify(execFile)("bash", ["-ec", script], { cwd, maxBuffer: 2 ** 26 })).stdout.trim();
}

/** A folder in the cache that a script fills once, by an ordinary download. */
export async function fetchOnce(name: string, script: string, files: Files = {}) {
  const folder = join(cacheFolder(), "toolchain-tests", name);
  if (existsSync(folder)) return folder;

  const draft = `${folder}.part`;
  rmSync(draft, { recursive: true, force: true });
  mkdirSync(draft, { recursive: true });
  writeFiles(draft, files);
  await onThisMachine(script, draft);
  renameSync(draft, folder);
  return folder;
}

/** The built product, for a person whose toolchains lie in their home and whose mirror is a folder served on loopback. */
export async function startMachine(files: Files) {
  const app = await startApp({ files });
  const mirror = join(app.root, "mirror");
  const logins: string[] = [];
  let isUp = true;

  const { url, requests } = await serve(({ url = "", headers }, reply) => {
    if (headers.authorization) logins.push(headers.authorization);
    const path = join(mirror, decodeURIComponent(new URL(url, "http://mirror").pathname).replace(/\/$/, "/index.html"));
    if (!isUp || !statSync(path, { throwIfNoEntry: false })?.isFile()) return void reply.writeHead(404).end();
    reply.setHeader("content-type", path.endsWith(".html") ? "text/html" : "application/octet-stream");
    if (path.endsWith(".whl")) reply.setHeader("cache-control", "max-age=86400, immutable");
    reply.end(readFileSync(path));
  });

  const env = { HOME: app.userHome, PATH: "/usr/bin:/bin" };
  writeFiles(app.userHome, {
    ".bashrc": `export TOKEN=${TOKEN}`,
    ".gitconfig": "[user]\nname = A\nemail = a@example.test\n",
  });
  mkdirSync(mirror);

  return Object.assign(app, {
    mirror,
    url,
    requests,
    takeMirrorDown() {
      isUp = false;
    },

    /** Puts a copy of one of this machine's folders in the home, by hard links where it can. */
    async install(source: string, name: string) {
      const place = join(app.userHome, name);
      await onThisMachine(
        `mkdir -p '${place}'; cp -al '${source}/.' '${place}' 2>/dev/null || cp -af '${source}/.' '${place}'`,
      );
    },

    addToPath(...names: string[]) {
      env.PATH = [...names.map((name) => join(app.userHome, name)), env.PATH].join(":");
    },

    /** Runs a script as the person would, in their own terminal. */
    async person(script: string, cwd = app.workspace) {
      return (await promisify(execFile)("bash", ["-ec", script], { cwd, env })).stdout;
    },

    /** A new conversation in `auto` with nobody to ask, which may reach only the mirror. Gives each command's result. */
    async agent(...commands: string[]) {
      const first = app.model.requests.length;
      app.model.append(
        ...commands.map((command) => bash(command)),
        bash("cd; grep -Rs TOKEN= .bashrc .[cmn]*rc"),
        say("Done"),
      );
      const { code, stderr } = await app.run(["Go", "--mode", "auto", "--allow-host", new URL(url).host], { env });

      const results = app.model.requests.slice(first + 1).map(({ toolResults }) => toolResults.at(-1));
      expect(code, stderr).toBe(0);
      expect(results.join() + logins.join()).not.toContain(TOKEN);
      return results.slice(0, -1);
    },
  });
}
