import { decide } from "../../src/host/broker/policy/decide.ts";
import { describeGrants } from "../../src/host/broker/policy/rules.ts";
import { english } from "../../src/protocol/phrases/say.ts";
import { workbench } from "../tools/bench.ts";

export const RISKS = ["read_only", "changing", "unknown", "destructive"];

export const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;

/** The policy of one conversation. A rule is written as "allow bash git status". */
export function policy({ rules = [], files, askWhenUnconfined = true, ...more } = {}) {
  const bench = workbench(files);
  const parsed = rules.map((rule) => {
    const [decision, tool, ...match] = rule.split(" ");
    return { decision, tool, match: match.join(" ") || undefined };
  });
  const config = { rules: parsed, sandbox: { askWhenUnconfined } };
  const situation = {
    mode: "default",
    boundary: bench.boundary,
    config,
    granted: new Set(),
    unresolved: false,
    created: () => false,
    ...more,
  };
  const rule = (name, category, ...needs) => decide({ name, category }, needs, situation);

  return {
    ...bench,
    situation,
    rule,
    bash: (command, ...needs) => rule("bash", "exec", { kind: "command", command, confined: true }, ...needs),
    fetch: (host) => rule("fetch", "exec", { kind: "host", host }),
    write: (name) => rule("write", "edit", { kind: "write", path: bench.at(name) }),
    mcp: (name, args = {}, hints = undefined) => rule(name, "mcp", { kind: "mcp", args, hints }),
    /** Answers "always", and gives its scope. */
    always({ grants }) {
      for (const { key } of grants) situation.granted.add(key);
      return english(describeGrants(grants));
    },
  };
}

export const kinds = async (rule, inputs) =>
  (await Promise.all(inputs.map((input) => rule(input)))).map(({ kind }) => kind).join(" ");
