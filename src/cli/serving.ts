import { join } from "node:path";
import type { Claim, ServerRecord } from "../host/server/claim.ts";
import type { ServerOptions } from "../host/server/server.ts";
import { type Build, withHost } from "./command.ts";
import { printNotice } from "./terminal/output.ts";

type Listening = Partial<Pick<ServerOptions, "address" | "port" | "publicUrl">>;

/** Runs a host and its server in this process for as long as `work` takes. */
export async function withServer(
  claim: Claim,
  build: Build,
  { address = "127.0.0.1", port, publicUrl }: Listening,
  work: (record: ServerRecord) => Promise<void>,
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
      await work(server.record);
    } finally {
      claim.release();
      await server.close();
    }
  });
}
