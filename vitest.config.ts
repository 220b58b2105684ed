import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";
import { isNamed, SLOW_TESTS } from "./scripts/gate/slow-tests.js";

const root = import.meta.dirname;
const everyFile = "test/**/*.test.ts";

/** A worker keeps its modules from file to file, so a file that replaces one needs a worker to itself. */
const mocking = globSync(everyFile, { cwd: root }).filter((file) =>
  /\bvi\.(mock|doMock)\(/.test(readFileSync(join(root, file), "utf8")),
);

const unnamed = SLOW_TESTS.filter((file) => !isNamed(file, process.argv));

/** These start first, so that the run does not end with one long file and an idle core. */
const slow = /\/test\/(browser|extensions|setup)\//;

class SlowFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification): number => (slow.test(moduleId) ? 0 : 1);
    return (await super.sort(files)).toSorted((first, second) => rank(first) - rank(second));
  }
}

export default defineConfig({
  test: {
    testTimeout: 120_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000 } },
    maxWorkers: 3,
    setupFiles: ["src/testkit/between-files.ts", "src/testkit/english-only.ts"],
    sequence: { sequencer: SlowFirst },
    projects: [
      {
        extends: true,
        test: { name: "shared", include: [everyFile], exclude: [...mocking, ...unnamed], isolate: false },
      },
      { extends: true, test: { name: "isolated", include: mocking } },
    ],
  },
});
