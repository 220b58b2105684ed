export const dependencyPage = "docs/dependencies.md";

const DIRECT_HEAD = "| Package | Licence | In | Reason |\n| --- | --- | --- | --- |\n";
const INDIRECT_HEAD = "| Needed by | Licence | Packages |\n| --- | --- | --- |\n";

/**
 * @param {string} page
 * @param {string} head
 * @param {string[][]} rows
 * @returns {string}
 */
function replaceRows(page, head, rows) {
  const [before, rest] = page.split(head);
  if (rest === undefined) throw new Error(`${dependencyPage} lacks the table that starts with:\n${head}`);

  const lines = rows.map((cells) => `| ${cells.join(" | ")} |\n`).sort();
  return before + head + lines.join("") + rest.replace(/^(\|.*\n)*/, "");
}

/**
 * Writes both tables anew, and keeps the reasons. A new package's is left empty.
 * @param {string} page
 * @param {import("./inventory.js").Dependency[]} dependencies
 * @returns {string}
 */
export function updateTables(page, dependencies) {
  const written = page.matchAll(/^\| `([^`]+)` \|[^|\n]+\|[^|\n]+\| (.*) \|$/gm);
  const reasons = new Map([...written].map(([, name, reason]) => [name, reason]));

  const direct = dependencies
    .filter(({ neededBy }) => !neededBy)
    .map(({ name, licence, parts }) => [
      `\`${name}\``,
      licence,
      parts.join(", ") || "installed",
      reasons.get(name) ?? "",
    ]);

  const groups = Map.groupBy(
    dependencies.filter(({ neededBy }) => neededBy),
    ({ neededBy, licence }) => `\`${neededBy}\` | ${licence}`,
  );
  const indirect = [...groups].map(([group, members]) => {
    const names = [...new Set(members.map(({ name }) => name))];
    return [group, names.sort().join(", ")];
  });

  return replaceRows(replaceRows(page, DIRECT_HEAD, direct), INDIRECT_HEAD, indirect);
}
