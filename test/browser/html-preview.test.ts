import { createSocket } from "node:dgram";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startApp } from "../../src/testkit/app.ts";
import { shareBrowser } from "../../src/testkit/browser.ts";
import { say } from "../../src/testkit/model-server/script.ts";
import { button, conversationUrl, panel } from "./steps.ts";

const openPage = shareBrowser();
const PICTURE = '<svg xmlns="http://www.w3.org/2000/svg" width="30" height="20"><rect width="30" height="20"/></svg>';
const styleOf = (locator, name) => locator.evaluate((element, key) => getComputedStyle(element)[key], name);

/** The reply names the file, and a click on the name opens its preview. */
async function preview(app, path) {
  const page = await openPage(conversationUrl(app, await app.start("Show it")));
  await page.getByRole("button", { name: path, exact: true }).click();
  return page;
}

/** Stands for the outside world, and counts whatever arrives by TCP or UDP. */
async function startOutside() {
  const outside = { arrivals: 0 };
  const tcp = createServer((socket) => {
    outside.arrivals++;
    socket.destroy();
  });
  const udp = createSocket("udp4", () => outside.arrivals++);
  await Promise.all([once(tcp.listen(0, "127.0.0.1"), "listening"), once(udp.bind(0, "127.0.0.1"), "listening")]);

  return Object.assign(outside, {
    address: `http://127.0.0.1:${tcp.address().port}`,
    stun: `stun:127.0.0.1:${udp.address().port}`,
    [Symbol.asyncDispose]: () => Promise.all([tcp[Symbol.asyncDispose](), udp[Symbol.asyncDispose]()]),
  });
}

test("a page has its styles, pictures and links at once, and its scripts on a click", async () => {
  await using app = await startApp({
    script: [say("See `site/index.html`")],
    files: {
      "site/index.html": `\uFEFF<!DOCTYPE html>\r\n<link rel="stylesheet" href="css/look.css?v=2"><h1>计数</h1>
        <img alt="Logo" src="../my%20logo%20%231.svg"><p id="classic">no</p><p id="module">no</p>
        <form><button>Add</button></form><output></output>
        <a href="#end">Down</a> <a href="next.html?from=index" target="_blank">Next</a> <a href="../notes.md">Notes</a>
        <p id="end" style="margin-top: 3000px">End</p>
        <script src="classic.js"></script><script type="module" src="js/main.mjs"></script>`,
      "site/css/look.css": '@import "colours.css"; h1 { font-size: 40px }',
      "site/css/colours.css": "h1 { color: rgb(0, 0, 255) }",
      "site/classic.js": `classic.textContent = document.compatMode;
        document.forms[0].onsubmit = (event) => {
          event.preventDefault();
          localStorage.count = Number(localStorage.getItem("count")) + 1;
          document.querySelector("output").textContent = localStorage.getItem("count") + " of " + localStorage.length;
        };`,
      "site/js/main.mjs": `import { add } from "./add.js";
        document.getElementById("module").textContent = "sum " + add(...(await (await fetch("data.json")).json()));`,
      "site/js/add.js": "export const add = (one, other) => one + other;",
      "site/data.json": "[40, 2]",
      "site/next.html": '<h1>Second</h1><a href="./">Back</a><script>document.write(location.search)</script>',
      "my logo #1.svg": PICTURE,
      "notes.md": "# Findings\n\n[Site](site/index.html)",
    },
  });
  await using page = await preview(app, "site/index.html");
  const frame = page.frameLocator("iframe");

  async function checkLooks() {
    await expect.poll(() => styleOf(frame.getByRole("heading", { name: "计数" }), "color")).toBe("rgb(0, 0, 255)");
    await expect.poll(() => frame.getByRole("img").evaluate((image) => image.naturalWidth)).toBe(30);
    await frame.getByText("Down").click();
    await frame.locator("#end:target").waitFor();
  }

  await checkLooks();
  expect(await frame.locator("#classic, #module").allTextContents()).toEqual(["no", "no"]);
  await frame.getByText("Next").click();
  await page.getByRole("region", { name: "Preview of next.html" }).waitFor();
  await frame.getByText("Back").click();
  await page.getByRole("region", { name: "Preview of index.html" }).waitFor();

  await button(page, "Run scripts").click();
  await frame.getByText("sum 42").waitFor();
  await frame.getByText("CSS1Compat").waitFor();
  await checkLooks();
  await frame.getByRole("button", { name: "Add" }).click({ clickCount: 2 });
  await frame.getByText("2 of 1").waitFor();
  await frame.getByText("Next").click();
  await frame.getByText("?from=index").waitFor();
  await frame.getByText("Back").click();
  await frame.getByText("Notes").click();
  await panel(page).getByRole("heading", { name: "Findings" }).waitFor();

  // The click was for the file as it stood.
  await button(page, "Site").click();
  await button(page, "Run scripts").click();
  await frame.getByText("sum 42").waitFor();
  writeFileSync(join(app.workspace, "site/index.html"), "<p>Still</p><script>document.write('ran')</script>");
  await frame.getByText("Still").waitFor();
  await button(page, "Run scripts").waitFor();
  expect(await frame.locator("body").innerText()).toBe("Still");
});

// WebRTC and early connections are closed only by a Chromium that knows the header Connection-Allowlist.
test("a running page reaches neither the app, its API, hidden files nor the outside", async () => {
  await using outside = await startOutside();
  const { address, stun } = outside;
  await using app = await startApp({
    script: [say("See `nosy.html`")],
    config: { rules: [{ tool: "read", match: "secret.txt", decision: "deny" }] },
    files: {
      "nosy.html": `<link rel="preconnect" href="${address}"><link rel="stylesheet preconnect" href="${address}/a.css">
        <script src="${address}/a.js"></script><img src="${address}/a.png"><iframe src="${address}"></iframe>
        <video src="${address}/a.mp4" poster="${address}/b.png"></video>
        <form action="${address}"><button>Send</button></form><a href="${address}/away" ping="${address}">Away</a>`,
      "open.txt": "open",
      "secret.txt": "secret",
      "../beside.txt": "beside",
    },
  });
  // The page's requests are refused by policy, which the usual disposal would count as faults.
  const page = await preview(app, "nosy.html");
  const frame = page.frameLocator("iframe");

  async function tryLinkAndForm() {
    await frame.getByText("Send").click();
    await frame.getByText("Away").click();
    await page.getByText(`This link leads outside Belay: ${address}/away`).waitFor();
  }

  await tryLinkAndForm();
  await button(page, "Run scripts").click();
  await button(page, "Stop scripts").waitFor();
  await frame.getByText("Away").waitFor();

  const { own, ...reached } = await frame.locator("body").evaluate(
    async (_, { address, stun }) => {
      const tried = (work) => Promise.try(work).catch((error) => error.name);
      const read = (path) => tried(() => fetch(path).then((response) => response.status));

      async function callOut() {
        const peer = new RTCPeerConnection({ iceServers: [{ urls: stun }] });
        const gathered = new Promise((resolve) => {
          peer.onicecandidate = ({ candidate }) => candidate || resolve(peer.iceConnectionState);
        });
        peer.createDataChannel("files");
        await peer.setLocalDescription();
        return gathered;
      }

      return {
        own: location.href,
        origin: self.origin,
        app: await tried(() => parent.document.title),
        top: await tried(() => top.location.assign(address)),
        popup: await tried(() => open(address)),
        api: await tried(() => fetch("/api/status", { mode: "no-cors" })),
        remote: await tried(() => fetch(address, { mode: "no-cors" })),
        peer: await tried(callOut),
        files: await Promise.all(["open.txt", "secret.txt", "../beside.txt"].map(read)),
      };
    },
    { address, stun },
  );
  expect(reached).toEqual({
    origin: "null",
    app: "SecurityError",
    top: "SecurityError",
    popup: null,
    api: "TypeError",
    remote: "TypeError",
    peer: "failed",
    files: [200, 404, 404],
  });

  await frame.getByText("Away").click();
  await page.getByText(`This link leads outside Belay: ${address}/away`).waitFor();
  await frame.getByText("Send").click({ noWaitAfter: true });

  // Stopping ends the key, and leaving the frame's address is refused.
  await button(page, "Stop scripts").click();
  await expect.poll(async () => (await fetch(own)).status).toBe(404);
  await button(page, "Run scripts").click();
  await button(page, "Stop scripts").waitFor();
  const left = page.waitForEvent("framenavigated", (each) => each.url().startsWith("chrome-error:"));
  await frame.getByText("Away").evaluate((link) => void setTimeout(() => location.assign(link.href)));
  await left;

  await page.context().close();
  expect(outside.arrivals).toBe(0);
});
