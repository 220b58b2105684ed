import { createReadStream, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { serve } from "../sandbox/place.ts";
import { fetchOnce } from "../toolchains/machine.ts";

/** Each installed package goes back into a tarball, named by its line in `list`. */
const REPACK = `node -p 'Object.keys(require("./package-lock.json").packages).filter(fs.existsSync).join("\\n")' > list
  mkdir tarballs; n=0
  while read -r folder; do
    tar -C "$folder" --exclude=./node_modules --transform='s,^\\.,package,S' -cf - . | gzip -1 > tarballs/$n.tgz; n=$((n+1))
  done < list`;

/** A registry on loopback with these packages and all that they need. They are downloaded once, and none is run for it. */
export async function startMirror(name: string, specs: string[]) {
  const install = `npm install --prefix . --ignore-scripts --legacy-peer-deps --no-audit ${specs.join(" ")}`;
  const folder = await fetchOnce(name, `${install}\n${REPACK}`);
  const manifests = readFileSync(join(folder, "list"), "utf8")
    .trim()
    .split("\n")
    .map((path, index) => ({ ...JSON.parse(readFileSync(join(folder, path, "package.json"), "utf8")), index }));

  const { url } = await serve((request, reply) => {
    const wanted = decodeURIComponent(request.url.slice(1));
    const tarball = join(folder, "tarballs", wanted);
    if (/^\d+\.tgz$/.test(wanted) && existsSync(tarball)) return void createReadStream(tarball).pipe(reply);

    const all = manifests.filter(({ name }) => name === wanted);
    if (all.length === 0) return void reply.writeHead(404).end("{}");
    const versions = all.map((one) => [one.version, { ...one, dist: { tarball: `${url}/${one.index}.tgz` } }]);
    reply.setHeader("content-type", "application/json");
    reply.end(
      JSON.stringify({ name: wanted, "dist-tags": { latest: all[0].version }, versions: Object.fromEntries(versions) }),
    );
  });
  return url;
}
