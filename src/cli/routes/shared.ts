import type { Home } from "../../host/base/home.ts";
import type { RouteSetup } from "../../host/models/setup.ts";
import { messageOf } from "../../protocol/failure.ts";
import type { Attempt } from "../../protocol/usage.ts";
import type { Build } from "../command.ts";
import { printNotice } from "../terminal/output.ts";
import { exactLine, jsonLine } from "../terminal/text.ts";

export interface JsonFlag {
  json?: boolean;
}

/** Opens only the settings and the keys, and the database only to count a test's requests. */
export async function withRoutes({ version }: Build, work: (setup: RouteSetup) => Promise<void>): Promise<void> {
  const { openSettings } = await import("../../host/base/config/settings.ts");
  const { openHome } = await import("../../host/base/home.ts");
  const { openLog } = await import("../../host/base/log/log.ts");
  const { createModels } = await import("../../host/models/create.ts");

  const home = openHome(process.env);
  const tests: Attempt[] = [];
  const onTest = (attempt: Attempt): void => void tests.push(attempt);
  const models = createModels({
    home,
    env: process.env,
    settings: openSettings(home),
    log: openLog(home),
    version,
    onTest,
  });
  try {
    await work(models.setup);
    if (tests.length > 0) await countTests(home, tests);
  } finally {
    await models.close();
  }
}

async function countTests(home: Home, attempts: Attempt[]): Promise<void> {
  const { openDatabase } = await import("../../host/store/open.ts");
  const { RequestRows } = await import("../../host/store/runs.ts");
  try {
    using database = openDatabase(home);
    for (const attempt of attempts) new RequestRows(database).addTest(attempt);
  } catch (error) {
    printNotice(`The test is not counted in the usage: ${messageOf(error)}`);
  }
}

/** One JSON list, or a table with a column for each of `columns` that holds something. */
export function printList<Item>(
  items: Item[],
  { json }: JsonFlag,
  whenEmpty: string,
  columns: Record<string, (item: Item) => string | undefined>,
): void {
  if (json) {
    process.stdout.write(jsonLine(items));
    return;
  }
  if (items.length === 0) {
    printNotice(whenEmpty);
    return;
  }

  const filled = Object.entries(columns).filter(([, read]) => items.some((item) => read(item)));
  const cells = items.map((item) => filled.map(([, read]) => exactLine(read(item) ?? "")));
  const rows = [filled.map(([heading]) => heading), ...cells];
  const widths = filled.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const lines = rows.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join("  "));
  process.stdout.write(lines.map((line) => `${line.trimEnd()}\n`).join(""));
}
