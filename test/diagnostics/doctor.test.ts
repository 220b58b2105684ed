import {
  appendFileSync,
  chmodSync,
  cpSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { runDoctor } from "../../src/host/observe/doctor/doctor.ts";
import { DoctorReport } from "../../src/protocol/diagnostics.ts";
import { startApp } from "../../src/testkit/app.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, fail } from "../../src/testkit/model-server/script.ts";
import { extension, install } from "../extensions/bench.ts";

/** Passes for bubblewrap, and confines nothing: it takes only the variables and the folder from its options. */
const SHAM_BWRAP = `#!${process.execPath}
const words = process.argv.slice(2);
if (!words.includes("--args")) process.exit(0);
const options = require("node:fs").readFileSync(Number(words[words.indexOf("--args") + 1]), "utf8").split("\\0");
const env = Object.fromEntries(options.flatMap((word, at) => (word === "--setenv" ? [options.slice(at + 1, at + 3)] : [])));
const [program, ...rest] = words.slice(words.indexOf("--") + 1);
const how = { env, cwd: options[options.indexOf("--chdir") + 1], stdio: [0, 1, 2, 3, 4] };
process.exit(require("node:child_process").spawnSync(program, rest, how).status);
`;

/** Each check that did not pass, with its status and what it found. */
function faultsOf({ checks }: Pick<DoctorReport, "checks">): Record<string, string[]> {
  const failed = checks.filter(({ status }) => status !== "ok");
  return Object.fromEntries(
    failed.map(({ name, status, diagnostics }) => [
      name,
      [status, ...diagnostics.map(({ layer, code }) => `${layer} ${code}`)],
    ]),
  );
}

test("a broken configuration and a damaged database are each named, and the other checks still run", async () => {
  await using app = await startApp({ config: null });
  writeFiles(app.home, { "config.json": '{\n  "routes": {,}\n}', "belay.db": "", "belay.db-wal": "the last hope" });
  const { code, stdout } = await app.cli(["doctor"]);

  expect(stdout).toMatch(/✓ sandbox +bubblewrap ran a command.*\n✓ worker /);
  expect(stdout).toMatch(/✗ config .*\n.*config\.json, line 2, column 14/);
  expect(stdout).toMatch(/✗ database .*\n.*belay\.db is damaged.*\n.*belay restore.*\n.*store · DATABASE_DAMAGED/);
  expect(stdout).toMatch(/- routes +Not checked/);
  expect(stdout).toContain("The checks found 2 errors and 0 warnings.");
  expect(code).toBe(1);
  expect(readFileSync(join(app.home, "belay.db-wal"), "utf8")).toBe("the last hope");
});

test("a sandbox that confines nothing, a changed program and a stale build are found", async () => {
  await using app = await startApp({ config: null });
  const [bwrap, distFolder] = [join(app.root, "bwrap"), join(app.root, "dist")];
  writeFileSync(bwrap, SHAM_BWRAP, { mode: 0o755 });
  for (const part of ["manifest.json", "extensions"]) {
    cpSync(join(import.meta.dirname, "../../dist", part), join(distFolder, part), { recursive: true });
  }
  appendFileSync(join(distFolder, "extensions/main.js"), "\n");

  const env = { ...app.env, BELAY_BWRAP: bwrap };
  const leak = "sandbox SANDBOX_LEAKS";
  expect(faultsOf(await runDoctor({ env, distFolder, version: "1.0.0", staleParts: ["host"] }))).toEqual({
    sandbox: ["error", "sandbox NO_NETWORK", leak, leak, leak],
    skills: ["error", "skill UNREADABLE"],
    worker: ["error", "host STALE_BUILD", "agent BAD_BUILD"],
    routes: ["warning", "config NO_MODEL"],
  });
});

test("each broken part is named, and the support bundle holds none of the secrets that were planted", async () => {
  const secret = (place: string): string => `planted-${place}-zq`;
  const complaint = { error: { message: `Cannot answer ${secret("echo")}` } };
  await using app = await startApp({
    script: [bash(`echo ${secret("command")}; false`), fail(400, complaint)],
    env: { WORK_ACCOUNT: secret("variable") },
  });
  expect((await app.run(["--mode", "yolo", secret("prompt")])).code).toBe(1);

  const accounts = [{ apiKeyEnv: "WORK_ACCOUNT", headers: { "x-team": secret("header") } }, { apiKeyEnv: "SPARE" }];
  const noisy = `console.error("${secret("stderr")}"); process.exit(3)`;
  const config = {
    routes: {
      local: { baseUrl: `${app.model.baseUrl}/${secret("path")}`, models: [{ id: "m1" }], accounts },
      keyless: { baseUrl: app.model.baseUrl, models: [{ id: "m1" }], accounts: [{ apiKeyEnv: "UNSET" }] },
    },
    fallbackModels: ["local/m9"],
    rules: [{ tool: "bash", match: `login ${secret("rule")}`, decision: "allow" }],
    // Belay's own message names a program that is missing, so only the scrubbing can take these two out.
    agents: {
      gone: { command: secret("variable"), env: { SESSION: secret("agent") } },
      lost: { command: `${secret("stored")} sk-${"a1".repeat(12)}` },
    },
    assistants: { helper: { instructions: secret("instructions") } },
    mcpServers: { noisy: { command: process.execPath, args: ["-e", noisy], env: { PIN: 80_808_080 } } },
  };
  writeFiles(app.home, {
    "config.json": JSON.stringify(config),
    "credentials.json": JSON.stringify({ routes: { local: { accounts: [{ name: "main", key: secret("stored") }] } } }),
    "skills/half/SKILL.md": `---\nname: half\ndescription: Use it to test a thing.\n---\nRead [this](${secret("skill")}.md).`,
  });
  chmodSync(join(app.home, "credentials.json"), 0o644);
  // As with dotfiles, and in a home whose backups have never worked.
  for (const name of ["config.json", "credentials.json"]) {
    renameSync(join(app.home, name), join(app.root, name));
    symlinkSync(join(app.root, name), join(app.home, name));
  }
  rmSync(join(app.home, "backups"), { recursive: true });
  utimesSync(join(app.home, ".used"), 0, 0);
  install(app, { "broken.ts": extension(`throw new Error("${secret("extension")}");`) });

  const { code, stdout } = await app.cli(["doctor", "--json", "--bundle", "bundle.json"]);
  const report = DoctorReport.parse(JSON.parse(stdout));
  expect(faultsOf(report)).toEqual({
    home: ["warning", "config KEYS_EXPOSED"],
    database: ["warning", "store BACKUP_OVERDUE"],
    routes: ["error", "config NO_KEY", "config NO_KEY", "config UNKNOWN_MODEL"],
    agents: ["error", "config AGENT_MISSING", "config AGENT_MISSING"],
    skills: ["error", "skill MISSING_FILE"],
    extensions: ["error", "extension LOAD_FAILED"],
    mcp: ["error", "tool MCP_UNAVAILABLE"],
  });
  expect(code).toBe(1);
  expect(app.model.requests).toHaveLength(2);
  for (const place of ["echo", "command", "stderr", "extension", "stored"]) expect(stdout).toContain(secret(place));

  const text = app.read("bundle.json");
  expect(text.match(/planted.*|sk-a1.*|80808080|belay-test-.*/g)).toBeNull();
  expect(statSync(join(app.workspace, "bundle.json")).mode & 0o777).toBe(0o600);

  const bundle = JSON.parse(text);
  expect(faultsOf(bundle)).toEqual(faultsOf(report));
  expect(bundle.recent).toMatchObject([{ layer: "provider", status: 400 }, { layer: "tool" }]);
  expect(bundle.config.routes.local).toMatchObject({
    baseUrl: new URL(app.model.baseUrl).origin,
    models: [{ id: "m1" }],
  });
  const ids = [...report.recent, ...report.checks.flatMap(({ diagnostics }) => diagnostics)].map(
    (one) => one.correlationId,
  );
  expect(bundle.log.map((record: { correlationId?: string }) => record.correlationId)).toEqual(
    expect.arrayContaining(ids),
  );

  const again = await app.cli(["doctor", "--bundle", "bundle.json"]);
  expect(again).toMatchObject({ code: 2, stderr: expect.stringContaining("bundle.json exists") });
});
