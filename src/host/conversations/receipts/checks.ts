import type { Check } from "../../../protocol/receipt.ts";
import { programName } from "../../broker/policy/risk/options.ts";
import { readScript } from "../../broker/policy/risk/script.ts";

interface Row {
  kind: Check["kind"];
  /** Matches a simple command's words, joined by spaces, with the program's folder left out. */
  pattern: RegExp;
  examples: string[];
}

/** What stands before the program that matters. The shell's own wrappers are gone by then. */
const RUNNER =
  /^(?:(?:uv|poetry|pdm|hatch|pipenv) run|(?:pnpm|yarn|npm|bundle) exec|python[\d.]* -m|(?:ba|z)?sh) (?:-\S+ )*/;
const SCRIPTS = String.raw`(?:npm|pnpm|yarn|bun|deno|make|just|rake|task|mix|composer)(?: \S+){0,4}?`;
const BUILDS = String.raw`(?:mvnw?|gradlew?|sbt|bazel)(?: \S+)*?`;

export const CHECKS: Row[] = [
  {
    kind: "test",
    pattern: new RegExp(`^${SCRIPTS} (?:t|tests?|spec)(?:[: -]|$)`),
    examples: ["npm test", "npm run -s test:unit", "pnpm --filter app test", "make -j4 test"],
  },
  {
    kind: "test",
    pattern: new RegExp(`^${BUILDS} \\S*(?:test|verify|check)\\b`),
    examples: ["./mvnw -q verify", "gradle :app:test"],
  },
  {
    kind: "test",
    pattern: /^(?:cargo(?: \+\S+)?|go|dotnet|swift|dart|flutter|zig|playwright|rails) (?:test|nextest)\b/,
    examples: ["cargo +nightly test", "go test ./...", "npx playwright test"],
  },
  {
    kind: "test",
    pattern: /^(?:pytest|unittest|tox|nox|vitest|jest|mocha|rspec|phpunit|ctest|bats)(?: |$)/,
    examples: ["python3 -m pytest -q", "uv run pytest", "npx vitest run", ".venv/bin/pytest"],
  },
  { kind: "test", pattern: /^node (?:\S+ )*--test\b/, examples: ["node --test"] },
  {
    kind: "test",
    pattern:
      /^(?:(?:node|python[\d.]*|ruby) )?(?:\S*[/._-])?(?:tests?|spec)(?:[._-]\S+)?\.(?:sh|[cm]?[jt]s|py|rb)(?: |$)/,
    examples: ["./run-tests.sh", "sh test.sh", "python test_sum.py", "node sum.test.js"],
  },
  {
    kind: "other",
    pattern: new RegExp(`^${SCRIPTS} (?:lint|check|typecheck|build|verify)(?:[: -]|$)`),
    examples: ["npm run lint", "make check"],
  },
  {
    kind: "other",
    pattern: /^(?:(?:node|python[\d.]*|ruby) )?(?:\S*[/._-])?(?:checks?|lint|verify)\.(?:sh|[cm]?[jt]s|py|rb)(?: |$)/,
    examples: ["sh check.sh", "./scripts/lint.sh", "python run_checks.py"],
  },
  {
    kind: "other",
    pattern: /^(?:cargo (?:check|clippy|build)|go (?:vet|build)|dotnet build|(?:biome|ruff) (?:check|ci|lint))\b/,
    examples: ["cargo clippy", "ruff check ."],
  },
  {
    kind: "other",
    pattern: /^(?:tsc|eslint|mypy|pyright|flake8|pylint|rubocop|shellcheck|golangci-lint)(?: |$)/,
    examples: ["npx tsc --noEmit"],
  },
];

/** Adding a test runner, or asking it for help, tests nothing. */
const RUNS_NO_CHECK =
  /^\S+ (?:add|install|i|remove|uninstall|view|info)\b| --(?:help|version|collect-only|list)(?: |$)/;
const QUOTED = /'[^']*'|"(?:[^"\\]|\\.)*"|\\./gs;
/** After any of these, the shell gives another command's exit code. */
const TAKES_OVER = /[|;\n]|(?<![&<>])&(?![&>])/;

export interface FoundCheck {
  kind: Check["kind"];
  /** Its own words, by which a later run of the same check is known. */
  words: string;
  /** Whether the script's exit code of 0 means that the check passed. */
  showsThrough: boolean;
}

/** A script's tests count before its other checks. */
export async function findCheck(source: string): Promise<FoundCheck | undefined> {
  const { commands } = await readScript(source);

  for (const { kind, pattern } of CHECKS) {
    for (const {
      words: [first, ...rest],
    } of commands) {
      const words = [programName(first?.value), ...rest.map(({ value }) => value)].join(" ").slice(0, 500);
      const isCheck = pattern.test(words.replace(RUNNER, "")) && !RUNS_NO_CHECK.test(words);
      if (isCheck) return { kind, words, showsThrough: showsThrough(source, first?.value ?? "") };
    }
  }
  return undefined;
}

function showsThrough(source: string, program: string): boolean {
  const following = source
    .slice(source.indexOf(program))
    .replace(QUOTED, "")
    .replace(/[\s;]+$/, "");
  return !TAKES_OVER.test(source.includes("pipefail") ? following.replace(/(?<!\|)\|(?!\|)/g, "") : following);
}
