import { createMachine } from "./machine.ts";

const reportingHost = `
import { readFileSync } from "node:fs";
import { isatty } from "node:tty";

const { NODE_FROM: from, BELAY_BWRAP: bwrap, PATH } = process.env;
const input = isatty(0) ? "terminal" : readFileSync(0, "utf8");
console.log(JSON.stringify({ pid: process.pid, args: process.argv.slice(2), from, bwrap, PATH, input }));
`;

/**
 * The real launcher in front of a small host that reports what reached it. Every Node here is the test's own: an old
 * one misreports its version, and each new one says where it was found. micromamba is a script, so nothing is fetched.
 */
export function createLauncherMachine({ host = reportingHost, bubblewrap = true } = {}) {
  const machine = createMachine(["bin", "package.json"]);
  const { path, script, write } = machine;
  const launcher = path("app/bin/belay.js");

  write("app/dist/host/main.js", host);

  if (bubblewrap) {
    script("path/bwrap", "true");
  }

  function addNode(name, version = "v24.15.0") {
    return script(
      name,
      `[ "$1" = --version ] && echo ${version} && exit
       NODE_FROM='${name}' exec '${process.execPath}' "$@"`,
    );
  }

  /** `afterwards` runs once the files are in place, as the last moments of a real install do. */
  function addMicromamba(afterwards = "") {
    addNode("conda/node");
    script("conda/bwrap", "true");
    script(
      "path/micromamba",
      `echo "$*" >> '${path("installs")}'
       echo "Linking"
       while [ "$1" != --prefix ]; do shift; done
       /bin/mkdir -p "$2/bin"
       /bin/cp '${path("conda")}'/* "$2/bin"
       ${afterwards}`,
    );
  }

  /** Node's arguments for running the launcher as if on that version. */
  function onNode(version) {
    const pretence = `Object.defineProperty(process.versions, "node", { value: "${version}" });`;

    return ["--require", write(`node-${version}.cjs`, pretence), launcher];
  }

  return {
    ...machine,
    launcher,
    addNode,
    addMicromamba,
    onNode,
    belay: (args = [], options = {}) => machine.run(process.execPath, [launcher, ...args], options),
    belayOnOldNode: (args = [], options = {}) =>
      machine.run(process.execPath, [...onNode("20.20.0"), ...args], options),
    startOnOldNode: () => machine.start(process.execPath, onNode("20.20.0")),

    /** util-linux's `script` supplies the terminal. */
    onTerminal(nodeArgs, before = "") {
      const command = [process.execPath, ...nodeArgs].map((word) => `'${word}'`).join(" ");

      return machine.start("/usr/bin/script", ["--quiet", "--return", "--command", before + command, "/dev/null"]);
    },
  };
}
