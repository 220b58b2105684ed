// Preloaded into `belay`: kills it just before a rewind puts its second file in place.
import files from "node:fs/promises";
import { syncBuiltinESMExports } from "node:module";

const { rename } = files;
let count = 0;
files.rename = (from, to) => {
  if (String(from).includes(".belay-rewind-") && ++count === 2) process.kill(process.pid, "SIGKILL");
  return rename(from, to);
};
syncBuiltinESMExports();
