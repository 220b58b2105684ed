import { once } from "node:events";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { KEY, makePlace, serve } from "./place.ts";

const kinds = [
  { kind: "bubblewrap", env: {} },
  { kind: "none", env: { BELAY_BWRAP: "/missing/bwrap" } },
];

test("a worker sees what it was given, and can neither write nor connect", async () => {
  const { sandbox, root, write, workspace, userHome } = await makePlace({ under: "/var/tmp" });
  const { url, requests } = await serve((_, reply) => reply.end());
  write("skills/skill.md", "skill");
  write(
    "worker/main.mjs",
    `import fs from "node:fs";
    const canWrite = (folder) => { try { fs.writeFileSync(folder + "/made", ""); return true; } catch { return false; } };
    console.log(JSON.stringify({
      skill: fs.readFileSync("${root}/skills/skill.md", "utf8"),
      home: fs.readdirSync(process.env.HOME),
      seen: ${JSON.stringify([workspace, userHome, join(root, "belay")])}.filter(fs.existsSync),
      written: ["", "/tmp", "/dev/shm", process.env.HOME, "${root}/skills"].filter(canWrite),
      kernel: (() => { try { fs.accessSync("/proc/sys/kernel/core_pattern", fs.constants.W_OK); return true; } catch { return false; } })(),
      launcher: fs.readFileSync("/proc/1/environ", "utf8").includes("${KEY}"),
      connected: await fetch("${url}").then(() => true, () => false),
    }));`,
  );
  const worker = sandbox.startWorker(join(root, "worker/main.mjs"), [join(root, "skills")]);

  const expected = {
    skill: "skill",
    home: [],
    seen: [],
    written: [],
    kernel: false,
    launcher: false,
    connected: false,
  };
  expect(JSON.parse(await text(worker.stdout))).toEqual(expected);
  expect(requests).toEqual([]);
});

test.each(kinds)("with sandbox $kind, a worker has no keys and ends when it is killed", async ({ env }) => {
  const { sandbox, root, write, userHome } = await makePlace({ env });
  write("main.mjs", "console.log(JSON.stringify(process.env)); setTimeout(() => {}, 60_000);");
  const worker = sandbox.startWorker(join(root, "main.mjs"), []);
  const [line] = await once(worker.stdout, "data");
  worker.kill();

  // Its output closes only when Node itself has gone.
  await once(worker, "close");
  expect(JSON.parse(line).PI_OFFLINE).toBe("1");
  expect(String(line)).not.toContain(KEY);
  expect(String(line)).not.toContain(userHome);
});
