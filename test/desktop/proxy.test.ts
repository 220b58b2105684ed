import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync, statSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { Agent, request } from "undici";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { bash, say } from "../../src/testkit/model-server/script.ts";
import { waitFor } from "../../src/testkit/wait.ts";
import { answer, finished } from "../browser/steps.ts";

const openPage = shareBrowser();
const NGINX = "/usr/sbin/nginx";
const NAME = "belay.localhost";

async function freePort() {
  await using server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  return server.address().port;
}

/** With the manual's own configuration. */
async function startNginx(folder, port, belayPort) {
  const site = readFileSync(join(import.meta.dirname, "../../docs/app.md"), "utf8")
    .match(/```nginx(.+?)```/s)[1]
    .replace("443", `127.0.0.1:${port}`)
    .replace("7400", belayPort)
    .replaceAll("/etc/ssl/belay", folder);
  const places = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map((name) => `${name}_temp_path ${name};`);
  const main = "daemon off; master_process off; pid nginx.pid; events {}";
  writeFiles(folder, { "nginx.conf": `${main} http { access_log off; ${places.join(" ")} ${site} }` });

  const certificate = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${NAME} -keyout key.pem`;
  execFileSync("openssl", [...certificate.split(" "), "-out", "certificate.pem"], { cwd: folder, stdio: "pipe" });

  const nginx = spawn(NGINX, ["-p", folder, "-c", "nginx.conf", "-e", "stderr"], { stdio: "inherit", env: {} });
  await waitFor("nginx", () => existsSync(join(folder, "nginx.pid")));
  return { [Symbol.asyncDispose]: async () => void (nginx.kill() && (await once(nginx, "exit"))) };
}

test("behind nginx with TLS, the page, its socket, notifications and a large upload work, and strangers are refused", async ({
  skip,
}) => {
  skip(!existsSync(NGINX), "nginx is not installed.");
  await using app = await startApp({ script: [bash("touch ran"), say("Done")] });
  await app.serve();
  const direct = app.address;
  await app.stop();

  const port = await freePort();
  const origin = `https://${NAME}:${port}`;
  const url = await app.serve(["--host", "127.0.0.1", "--public-url", origin]);
  expect(url).toBe(`${origin}/?token=${direct.token}`);
  app.url = JSON.parse(app.read(join(app.home, "server.json"))).directUrl;
  const folder = join(app.root, "nginx");
  await using _nginx = await startNginx(folder, port, new URL(direct.origin).port);

  const prepare = (page) =>
    page.addInitScript(() => {
      window.Notification = class {
        static permission = "default";
        static async requestPermission() {
          window.Notification.permission = "granted";
        }
        constructor(title, { body }) {
          window.shown = Object.assign(this, { title, body });
        }
        close() {}
      };
    });
  await using page = await openPage(url, { ignoreHTTPSErrors: true, prepare });
  await page.getByRole("link", { name: "Settings" }).click();
  await page.getByRole("link", { name: "Appearance" }).click();
  expect(await page.evaluate("Notification.permission")).toBe("default");
  await page.getByRole("checkbox", { name: /^Notify me/ }).click();
  await page.getByRole("checkbox", { name: /^Notify me/, checked: true }).waitFor();

  const { id } = await app.api.createConversation({ body: { name: "Far away", workspace: app.workspace } });
  await page.getByRole("link", { name: "Far away" }).first().waitFor();
  await app.send(id, "Go");
  await page.waitForFunction(() => window.shown?.title === "Far away");
  await page.evaluate(() => window.shown.onclick());
  await answer(page, "touch ran");
  await finished(page);
  expect(app.exists("ran")).toBe(true);

  const dispatcher = new Agent({
    pipelining: 0,
    connect: { ca: app.read(join(folder, "certificate.pem")), servername: NAME, checkServerIdentity: () => undefined },
  });
  async function upload(headers, bytes = 1) {
    const { statusCode, body } = await request(
      `https://127.0.0.1:${port}/api/conversations/${id}/uploads?name=big.bin`,
      {
        dispatcher,
        method: "POST",
        headers: {
          host: `${NAME}:${port}`,
          origin,
          authorization: `Bearer ${direct.token}`,
          "content-type": "application/octet-stream",
          ...headers,
        },
        body: Buffer.alloc(bytes),
      },
    );
    return { statusCode, ...(await body.json()) };
  }

  const bytes = 99 * 2 ** 20;
  expect(statSync((await upload({}, bytes)).path).size).toBe(bytes);
  expect(await upload({ authorization: "" })).toMatchObject({ statusCode: 401 });
  expect((await upload({ host: "other.test" })).error.code).toBe("FOREIGN_HOST");
  expect((await upload({ origin: `http://${NAME}:${port}` })).error.code).toBe("FOREIGN_ORIGIN");
});
