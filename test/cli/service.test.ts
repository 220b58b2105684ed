import { existsSync, statSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { launchd } from "../../src/cli/service/managers.ts";
import { startApp } from "../../src/testkit/app.ts";

const AWKWARD = 'a "b" 100% $HOME \\ <&>\nExecStartPre=/bin/false';

test.runIf(process.platform === "linux")(
  "a unit holds a variable as text and no key unasked, and a missing manager is named",
  async () => {
    await using app = await startApp();
    const env = { ODD: AWKWARD, SOME_API_KEY: "hunter2" };
    const { stdout } = await app.cli(["service", "install", "--print", "--env", "ODD", "--port", "7000"], { env });
    expect(stdout).toContain(String.raw`Environment="ODD=a \"b\" 100%% $HOME \\ <&>\nExecStartPre=/bin/false"`);
    expect(stdout).toMatch(/^ExecStart=":.*belay\.js" "serve" "--no-open" "--port" "7000"$/m);
    expect(stdout).not.toContain("hunter2");

    const file = join(app.userHome, ".config/systemd/user/belay.service");
    const alone = { env: { PATH: app.workspace, XDG_CONFIG_HOME: "" } };
    expect(await app.cli(["service", "install"], alone)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("systemctl is not installed"),
    });
    expect(statSync(file).mode & 0o777).toBe(0o600);
    expect(JSON.parse((await app.cli(["service", "status", "--json"], alone)).stdout)).toMatchObject({
      installed: true,
      running: false,
    });
    await app.cli(["service", "uninstall"], alone);
    expect(existsSync(file)).toBe(false);
  },
);

test("a property list holds every word as text", () => {
  const text = launchd(501, "/Users/me").describe({ command: ["/node", AWKWARD], env: {}, logFile: "/log" });
  expect(text).toContain('<string>a "b" 100% $HOME \\ &#60;&#38;&#62;\nExecStartPre=/bin/false</string></array>');
});
