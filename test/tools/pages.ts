import { once } from "node:events";
import { createServer } from "node:http";
import { onTestFinished } from "vitest";
import { call } from "../../src/testkit/model-server/script.ts";

export const browser = (action, more = {}) => call("browser", { action, ...more });
export const results = (app) => app.model.requests.at(-1).toolResults;

export const SHOP = `<!doctype html><title>Shop</title><img src="/logo.png" alt="">
<label>Item <input id="item"></label><button onclick="add()">Add</button><ul id="list"></ul>
<script>
  document.write("Visit " + (localStorage.visits = Number(localStorage.visits ?? 0) + 1));
  function add() { lsit.innerHTML += "<li>Bought " + item.value + "</li>"; }
</script>`;

/** A site on this machine that is not the conversation's `localhost`. */
export async function startSite(page) {
  const paths = [];
  const server = createServer((request, response) => {
    paths.push(request.url);
    response.writeHead(200, { "content-type": "text/html" }).end(page);
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { host: `localhost:${server.address().port}`, paths };
}
