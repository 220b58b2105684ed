/** What a release is made of. The extensions' process states its own in the handshake. */
export interface Versions {
  app: string;
  /** Raise it with any change to `extensions.ts`. */
  protocol: number;
  pi: string;
  /** In the matrix, the oldest that works. */
  node: string;
}

/** The one combination that is tested. A test holds package.json, the launcher and the docs to it. */
export const MATRIX: Versions = { app: "0.2.0", protocol: 4, pi: "1.10.0", node: "24.15.0" };

const LABELS: Record<keyof Versions, string> = { app: "Belay", protocol: "protocol", pi: "Pi", node: "Node" };

/** One phrase for each version that the matrix does not allow. One that is not stated is not allowed either. */
export function findMismatches(found: Partial<Versions> | null): string[] {
  return (Object.keys(MATRIX) as (keyof Versions)[]).flatMap((part) => {
    const version = found?.[part];
    if (part === "node" ? isAtLeast(version, MATRIX.node) : version === MATRIX[part]) return [];

    const needed = part === "node" ? `${MATRIX.node} or later` : MATRIX[part];
    return [`${LABELS[part]} ${version ?? "of no stated version"}, where ${needed} is needed`];
  });
}

function isAtLeast(version: unknown, oldest: string): boolean {
  const found = /^(\d+)\.(\d+)\.(\d+)/.exec(String(version))?.slice(1);
  if (!found) return false;

  const differences = oldest.split(".").map((number, index) => Number(found[index]) - Number(number));
  return (differences.find((difference) => difference !== 0) ?? 0) >= 0;
}
