import { on } from "node:events";
import { explainLoadFailure } from "./load-failure.ts";
import type { Order } from "./start.ts";
import type { NativeWindows } from "./windows.ts";

let windows: NativeWindows | undefined;

// On Linux this becomes the windows' class, which ties them to the launcher entry.
process.title = "Belay";

// The command has died, and perhaps the server with it.
process.on("disconnect", () => process.exit());

try {
  for await (const [order] of on(process, "message") as AsyncIterable<[Order]>) {
    if (order.kind === "start") {
      const { NativeWindows } = await import("./windows.ts");
      windows = new NativeWindows(order);
      windows.open();
      process.send?.("shown");
    }
    if (order.kind === "open") windows?.open();
    if (order.kind === "close") windows?.closeAll();
  }
} catch (error) {
  console.error(explainLoadFailure(error));
  process.exit(1);
}
