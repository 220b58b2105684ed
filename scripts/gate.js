// Usage: npm run gate [-- STEP... --waive "STEP=REASON"]. Decides whether this checkout may be released.
import { launch } from "../bin/launcher/launch.js";
import { parseRequest, runGate } from "./gate/gate.js";
import { STEPS } from "./gate/steps.js";
import { prepareCheckout } from "./setup/checkout.js";

launch(import.meta.url, async () => {
  const request = parseRequest(process.argv.slice(2), STEPS);

  await prepareCheckout();
  process.exitCode = (await runGate(request, console.log)) ? 0 : 1;
});
