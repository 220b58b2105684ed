import { describeCounts, runCrashTest } from "./crash.ts";

const [seed = "1", count = "1000", ...rest] = process.argv.slice(2);
if (!/^[1-9]\d*$/.test(count) || rest.length > 0) {
  console.error("Usage: npm run test:crash [-- SEED [KILLS]]");
  process.exit(2);
}

const startedAt = Date.now();
const counts = await runCrashTest(seed, Number(count), (done) => done % 20 === 0 && console.error(`${done} kills`));
console.log(describeCounts(counts));
console.log(`${count} kills, seed ${seed}, ${Math.round((Date.now() - startedAt) / 1000)} s: every invariant held.`);
