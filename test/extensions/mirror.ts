import { createReadStream } from "node:fs";
import { join } from "node:path";
import { serve } from "../sandbox/place.ts";
import { fetchOnce } from "../toolchains/machine.ts";
import { listPackages, packScript } from "../toolchains/npm-mirror.ts";

/** A registry on loopback with these packages and all that they need, but for their peers. Gives its address. */
export async function startMirror(name: string, specs: string[]) {
  const folder = await fetchOnce(name, packScript(["--legacy-peer-deps", ...specs]));
  const { url } = await serve((request, reply) => {
    const wanted = decodeURIComponent(request.url.slice(1));
    if (wanted.startsWith("packed/")) createReadStream(join(folder, wanted)).pipe(reply);
    else reply.writeHead(listed[wanted] ? 200 : 404).end(listed[wanted] ?? "{}");
  });
  const listed = listPackages(folder, url);
  return url;
}
