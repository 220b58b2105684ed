// Loaded into the native windows' process, where it evaluates what a test posts in the first window's page.
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { BrowserWindow, type Webview } from "@webviewjs/webview";

const { createWebview } = BrowserWindow.prototype;
let first: Webview | undefined;

BrowserWindow.prototype.createWebview = function (this: BrowserWindow, ...options: Parameters<typeof createWebview>) {
  const view = createWebview.apply(this, options);
  view.once("page-load-finished", () => {
    first ??= view;
  });
  return view;
} as typeof createWebview;

const server = createServer(async (request, response) => {
  const expression = await text(request);
  if (first)
    first.evaluateScriptWithCallback(expression, (_error: unknown, result: string) => response.end(result || "null"));
  else response.end("null");
});

server.listen(0, "127.0.0.1", () => {
  writeFileSync(process.env.PORT_FILE as string, `${(server.address() as AddressInfo).port}`);
});
