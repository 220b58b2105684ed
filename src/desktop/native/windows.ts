import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import {
  Application,
  type BrowserWindow,
  Notification,
  Theme,
  type WebContext,
  type Webview,
} from "@webviewjs/webview";
import type { Alert } from "../../protocol/alerts.ts";
import { type Bridge, createBridge, type Look, openOutside } from "../bridge.ts";
import type { WindowOptions } from "../windows.ts";
import { findDownloads } from "./downloads.ts";
import { createMenu, EDITS, type MenuCommand, translate } from "./menu.ts";
import { recall, remember, SMALLEST, ZOOM } from "./remembered.ts";

const LEAVE_LIMIT_MS = 3000;
/** WebKit can hang when a reload cuts off the page's imports, as a key that is held down would. */
const RELOAD_REST_MS = 2000;
const BLANK = "about:blank";
const ICON = join(import.meta.dirname, "../client/icon.png");

interface Shown {
  frame: BrowserWindow;
  view: Webview;
  zoom: number;
}

/** The process ends with the last window. */
export class NativeWindows {
  readonly #application = new Application();
  readonly #context: WebContext;
  readonly #bridge: Bridge;
  readonly #url: URL;
  readonly #file: string;
  /** The one that was used last comes last. */
  readonly #windows = new Set<Shown>();
  /** The latest of each conversation, by its path. */
  readonly #notifications = new Map<string, Notification>();
  readonly #downloads = findDownloads();
  #look: Look;
  #systemTheme: Theme | undefined;
  #leaving = 0;
  #reloadedAt = Number.NEGATIVE_INFINITY;

  constructor({ url, folder }: WindowOptions) {
    this.#url = new URL(url);
    this.#file = join(folder, "size.json");
    const { language = new Intl.DateTimeFormat().resolvedOptions().locale } = recall(this.#file);
    this.#look = { language, theme: "system" };
    this.#context = this.#application.createWebContext({ dataDirectory: join(folder, "native") });
    this.#bridge = createBridge({
      origin: this.#url.origin,
      post: "window.ipc.postMessage",
      openWindow: (address) => this.open(address),
      native: {
        alert: (alert) => this.#notify(alert, () => this.#reveal(alert.path)),
        adopt: (look) => this.#adopt(look),
        zoomIn: () => this.#obey("zoomIn"),
      },
    });

    // Where the desktop names no folder for downloads, the view saves them in the working folder.
    process.chdir(this.#downloads);

    // Only once: a menu that is set later takes the bar from the windows that are open.
    this.#application.setMenu(createMenu(language));
    // Events arrive from inside the native event loop, where no window can be made or destroyed.
    this.#application.on("custom-menu-click", ({ customMenuEvent }) => {
      setImmediate(() => this.#obey(customMenuEvent?.id as MenuCommand));
    });
    this.#application.run();
  }

  open(url: string = this.#url.href): void {
    const { width, height, maximized, zoom } = recall(this.#file);
    const frame = this.#application.createBrowserWindow({ title: "Belay", logical: true, width, height, maximized });
    // On Linux, Theme.System always gives the light one.
    this.#systemTheme ??= process.platform === "linux" ? frame.theme : Theme.System;
    if (this.#look.theme !== "system") this.#paint(frame);
    frame.setMinSize(SMALLEST.width, SMALLEST.height, true);
    frame.setWindowIcon(readFileSync(ICON));

    const view = frame.createWebview({
      url,
      webContext: this.#context,
      preload: this.#bridge.script,
      clipboard: true,
      enableDevtools: Boolean(process.env.BELAY_DEBUG),
      navigationHandler: (target) => target.startsWith("about:") || URL.parse(target)?.origin === this.#url.origin,
      newWindowHandler: () => false,
    });
    const shown = { frame, view, zoom };
    view.zoom(zoom);
    this.#windows.add(shown);

    view.onIpcMessage(({ body }) => setImmediate(() => this.#bridge.receive(body.toString())));
    view.on("title-changed", ({ title }) => this.#windows.has(shown) && frame.setTitle(title || "Belay"));
    view.on("download-completed", ({ success }) => this.#reportDownload(success));
    frame.on("focus", () => this.#windows.delete(shown) && this.#windows.add(shown));
    frame.on("close", (event) => {
      event.preventDefault();
      setImmediate(() => void this.#close(shown));
    });
    view.focus();
  }

  closeAll(): void {
    for (const shown of this.#windows) void this.#close(shown);
  }

  async #close(shown: Shown): Promise<void> {
    if (!this.#windows.delete(shown)) return;
    const { frame, view, zoom } = shown;

    const maximized = frame.isMaximized();
    const { width, height } = maximized ? recall(this.#file) : frame.getInnerSize(true);
    remember(this.#file, { width, height, maximized, zoom, language: this.#look.language });

    // A page that is left tells the host so, which ends its approvals. One that is destroyed looks like a lost connection.
    this.#leaving += 1;
    frame.hide();
    await new Promise((resolve) => {
      view.on("page-load-finished", resolve);
      setTimeout(resolve, LEAVE_LIMIT_MS);
      view.loadUrl(BLANK);
    });
    this.#leaving -= 1;

    if (this.#windows.size + this.#leaving > 0) return frame.dispose();
    for (const notification of this.#notifications.values()) notification.close();
    this.#application.exit();
    process.exit();
  }

  #obey(command: MenuCommand): void {
    const shown = [...this.#windows].at(-1);
    if (!shown) return;

    const zoom = (factor: number): void => {
      shown.zoom = Math.min(ZOOM.most, Math.max(ZOOM.least, factor));
      shown.view.zoom(shown.zoom);
    };
    const actions: Partial<Record<MenuCommand, () => unknown>> = {
      newConversation: () => navigate(shown, "/"),
      newWindow: () => this.open(),
      settings: () => navigate(shown, "/settings"),
      close: () => this.#close(shown),
      quit: () => this.closeAll(),
      reload: () => this.#reload(shown),
      zoomIn: () => zoom(shown.zoom * ZOOM.step),
      zoomOut: () => zoom(shown.zoom / ZOOM.step),
      actualSize: () => zoom(1),
    };
    if (EDITS.some((edit) => edit === command)) shown.view.evaluateScript(`document.execCommand("${command}")`);
    actions[command]?.();
  }

  #reload({ view }: Shown): void {
    if (performance.now() < this.#reloadedAt + RELOAD_REST_MS) return;
    this.#reloadedAt = performance.now();
    view.reload();
  }

  #adopt(look: Look): void {
    const before = this.#look;
    this.#look = look;
    if (look.theme !== before.theme) for (const { frame } of this.#windows) this.#paint(frame);
  }

  #paint(frame: BrowserWindow): void {
    frame.setTheme(
      { light: Theme.Light, dark: Theme.Dark, system: this.#systemTheme }[this.#look.theme] ?? Theme.System,
    );
  }

  /** The view itself shows no sign of a download. */
  #reportDownload(success: boolean | undefined): void {
    const path = this.#downloads;
    const body = translate(success ? "downloaded" : "notDownloaded", this.#look.language);
    this.#notify({ tag: crypto.randomUUID(), title: path, body, path }, () => {
      openOutside(pathToFileURL(path)).catch(console.error);
    });
  }

  #notify({ tag, title, body, path }: Alert, onClick: () => void): void {
    const earlier = this.#notifications.get(path);
    if (earlier?.tag === tag) return;
    earlier?.close();

    // On Linux a click on the notification itself is reported only if it has this action.
    const actions = process.platform === "linux" ? [{ action: "default", title: "Belay" }] : [];
    const notification = new Notification(title, { body, tag, icon: ICON, persistent: true, actions });
    notification.on("click", onClick);
    notification.on("error", ({ error }) => console.error(error));
    this.#notifications.set(path, notification);
  }

  #reveal(path: string): void {
    const windows = [...this.#windows];
    const shown = windows.find(({ view }) => URL.parse(view.url() ?? BLANK)?.pathname === path) ?? windows.at(-1);
    if (!shown) return;

    navigate(shown, path);
    shown.frame.setMinimized(false);
    shown.frame.focus();
  }
}

/** The page's router follows the history, so nothing is loaded again. */
function navigate({ view }: Shown, path: string): void {
  view.evaluateScript(`history.pushState(null, "", ${JSON.stringify(path)})`);
}
