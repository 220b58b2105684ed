import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Files } from "../../src/testkit/folders.ts";

/** Each installed package is packed again, without those that are nested in it. */
export const packScript = (specs: string[]) => `npm install --prefix . --ignore-scripts ${specs.join(" ")}
mkdir packed
for folder in $(node -p 'Object.keys(require("./package-lock.json").packages).join(" ")'); do
  [ -d "$folder" ] || continue
  tar czf "packed/$(echo "$folder" | tr / +).tgz" -C "$folder" --exclude=./node_modules --transform 's,^\\.,package,' .
done`;

/** What a registry at `url` says of those packages, by name. */
export function listPackages(folder: string, url: string): Files {
  const { packages } = JSON.parse(readFileSync(join(folder, "package-lock.json"), "utf8"));
  const manifests = Object.keys(packages)
    .filter((path) => path && existsSync(join(folder, path)))
    .map((path) => ({
      ...JSON.parse(readFileSync(join(folder, path, "package.json"), "utf8")),
      dist: { tarball: `${url}/packed/${path.replaceAll("/", "+")}.tgz` },
    }));

  return Object.fromEntries(
    Array.from(
      Map.groupBy(manifests, ({ name }) => name),
      ([name, all]) => {
        const versions = Object.fromEntries(all.map((manifest) => [manifest.version, manifest]));
        return [name, JSON.stringify({ name, "dist-tags": { latest: all[0].version }, versions })];
      },
    ),
  );
}
