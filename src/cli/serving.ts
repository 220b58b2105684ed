import { join } from "node:path";
import { type Command, InvalidArgumentError } from "commander";
import type { Host } from "../host/host.ts";
import type { Claim, ServerRecord } from "../host/server/claim.ts";
import type { ServerOptions } from "../host/server/server.ts";
import { makeTicket } from "../host/server/tickets.ts";
import { type Build, withHost } from "./command.ts";
import { printNotice } from "./terminal/output.ts";

type Listening = Partial<Pick<ServerOptions, "address" | "port" | "publicUrl">>;

/** Runs a host and its server in this process for as long as `work` takes. */
export async function withServer(
  claim: Claim,
  build: Build,
  { address = "127.0.0.1", port, publicUrl }: Listening,
  work: (record: ServerRecord, host: Host) => Promise<void>,
): Promise<void> {
  await withHost(build, { attended: true, resident: true, isServer: true }, async (host) => {
    // Only now, since its libraries must meet the `Request` and `Response` that the host has put in place.
    const { startServer } = await import("../host/server/server.ts");
    const server = await startServer(host, {
      address,
      port,
      publicUrl,
      remembered: claim.remembered,
      clientFolder: join(build.distFolder, "client"),
      version: build.version,
    });
    try {
      claim.publish(server.record);
      for (const notice of server.notices) printNotice(notice);
      await work(server.record, host);
    } finally {
      claim.release();
      await server.close();
    }
  });
}

export interface ListeningFlags {
  port?: number;
  host?: string;
  publicUrl?: URL;
}

export function addListeningOptions(command: Command): Command {
  return command
    .option(
      "--port <number>",
      "the port, or 0 for any free one (default: the one used last, or any free one)",
      parsePort,
    )
    .option("--host <address>", "the address to listen on (default: 127.0.0.1)", parseAddress)
    .option("--public-url <url>", "where a reverse proxy offers this server", parsePublicUrl);
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65535) throw new InvalidArgumentError("Use a number from 0 to 65535.");
  return Number(text);
}

/** An empty address, as from an unset variable, would mean every interface. */
function parseAddress(text: string): string {
  const address = text.trim().replace(/^\[(.*)\]$/, "$1");
  if (!address) throw new InvalidArgumentError("Use an address such as 127.0.0.1.");
  return address.toLowerCase();
}

function parsePublicUrl(text: string): URL {
  const url = URL.parse(text);
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname !== "/") {
    throw new InvalidArgumentError("Use an address with no path, such as https://belay.example.com.");
  }
  return url;
}

export async function openBrowser({ url, directUrl = url, token }: ServerRecord, path = "/"): Promise<void> {
  const { DISPLAY, WAYLAND_DISPLAY, WSL_DISTRO_NAME, BROWSER } = process.env;
  if (process.platform === "linux" && !(DISPLAY || WAYLAND_DISPLAY || WSL_DISTRO_NAME || BROWSER)) return;

  try {
    const { default: open } = await import("open");
    await open(new URL(`${path}?ticket=${makeTicket(token)}`, directUrl).href);
  } catch {
    printNotice("Could not start a browser. Open the address above yourself.");
  }
}
