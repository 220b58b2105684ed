// Measures what logging adds to a tool round, by logging a real turn's events again: npm run bench -- log
import { openSettings } from "../src/host/base/config/settings.ts";
import { openHome } from "../src/host/base/home.ts";
import { openLog } from "../src/host/base/log/log.ts";
import { Traces } from "../src/host/observe/traces/traces.ts";
import { openDatabase } from "../src/host/store/open.ts";
import { Store } from "../src/host/store/store.ts";
import { startApp } from "../src/testkit/app.ts";
import { bash, say } from "../src/testkit/model-server/script.ts";
import { describeMachine, median } from "./figures.ts";

const ROUNDS = 50;
const REPEATS = 21;

const commands = Array.from({ length: ROUNDS }, (_, round) => bash(`true ${round}`));
await using app = await startApp({ script: [...commands, say("Done")] });
await app.run(["Go", "--mode", "yolo"]);

const home = openHome(app.env);
const log = openLog(home);
const store = new Store(openDatabase(home), log);
const traces = new Traces({ home, env: app.env, settings: openSettings(home), store, log, version: "0" });
const events = store.runs.startingWith("", 1).flatMap((run) => store.events.ofRun(run));

const timesMs = Array.from({ length: REPEATS }, () => {
  const start = performance.now();
  for (const event of events) store.feed.committed(event);
  log.flush();
  return (performance.now() - start) / ROUNDS;
});
const [first = 0] = timesMs;
console.log(describeMachine());
console.log(
  `${events.length} events. A round: ${first.toFixed(2)} ms at first, ${median(timesMs).toFixed(2)} ms at the median.`,
);

await traces.close();
store.close();
