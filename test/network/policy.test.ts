import { expect, test } from "vitest";
import { matchesHost, placeOf } from "../../src/host/sandbox/boundary/hosts.ts";
import { findMirrors } from "../../src/host/sandbox/network/mirrors.ts";
import { rulesForTools } from "../../src/protocol/config.ts";
import { NamedHost } from "../../src/protocol/hosts.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { kinds, policy } from "../policy/situation.ts";
import { workbench } from "../tools/bench.ts";

/** The ruling on a connection of a command. Nothing here connects. */
function connections(options) {
  const { rule, ...rest } = policy(options);
  const connect = (need) =>
    rule("bash", "info", { kind: "host", command: "npm ci", ...(need.host ? need : { host: need }) });
  return { ...rest, connect };
}

test.each([
  ["link_local", "169.254.1.1 [fe80::1] [::ffff:a9fe:101] [64:ff9b::a9fe:101]"],
  ["private", "100.64.0.1 224.0.0.1 [64:ff9b::a00:1] [2002:a00:1::] [::10.0.0.1] db.internal."],
  ["loopback", "2130706433 app.localhost [::] localhost:*"],
  ["public", "203.0.113.7 [2001:db8::1] 198.18.0.1 localhost.example.com"],
])("a place is %s", (place, hosts) => {
  for (const host of hosts.split(" ")) expect.soft(placeOf(host), host).toBe(place);
});

test.each([
  ["EXAMPLE.com.", "example.com:22", true],
  ["example.com:443", "example.com:80", true],
  ["example.com:443", "example.com:22", false],
  ["*.example.com", "example.com", false],
  ["localhost:3000", "[::1]:3000", true],
  ["::1", "127.0.0.1:1", true],
  ["localhost:3000", "127.0.0.2:3000", false],
  ["localhost:443", "localhost:*", false],
  ["10.0.0.0/8", "10.1.2.3:5432", true],
  ["fd00::/8", "[fd00::1]", true],
  ["10.0.0.0/8", "10.example.com", false],
])("%s against %s is %s", (pattern, host, matches) => {
  expect(matchesHost(pattern, host)).toBe(matches);
});

test("what names no host is refused as input", () => {
  const bad = ["", "*", "a b", "a.test:0", "a.test:70000", "a.test/page", "me:pw@a.test", "a*.test", "a.test,b.test"];
  expect(bad.filter((text) => NamedHost.safeParse(text).success)).toEqual([]);

  const rules = (match) => rulesForTools([]).safeParse([{ tool: "Host", match, decision: "deny" }]);
  expect(["a.test b.test", "a..test", "*", undefined].map((match) => rules(match).success)).toEqual([
    false,
    false,
    true,
    true,
  ]);
});

test("no mode opens a host to a command, and nothing but its name opens a local one", async () => {
  const hosts = ["a.test", "localhost:1", "10.0.0.1", "nas"];
  expect(await kinds(connections({ mode: "yolo", rules: ["allow *", "allow fetch"] }).connect, hosts)).toBe(
    "ask ask ask ask",
  );

  for (const options of [{ network: true }, { rules: ["allow host"] }, { rules: ["allow network npm"] }]) {
    expect(await kinds(connections(options).connect, hosts)).toBe("allow ask ask ask");
  }
  const named = connections({ rules: ["allow host 10.0.0.0/8", "deny host 10.0.0.2"], granted: new Set(["host nas"]) });
  expect(await kinds(named.connect, [...hosts, "10.0.0.2"])).toBe("ask ask allow allow deny");
});

test("a deny rule beats a grant, an approval and the switch", async () => {
  const rules = ["deny host a.test", "deny host localhost:1", "deny network curl"];
  const { connect, fetch } = connections({ rules, network: true, granted: new Set(["host a.test", "host b.test"]) });
  const needs = [{ host: "a.test", approved: true }, { host: "b.test", command: "curl b" }, "localhost:*", "b.test"];
  expect(await kinds(connect, needs)).toBe("deny deny deny allow");
  expect(await kinds(fetch, ["a.test", "b.test"])).toBe("deny allow");
});

test("a private name or a mirror stands for its private address, and never for this machine's", async () => {
  const { connect } = connections({ network: true });
  const needs = [
    { host: "10.0.0.1", via: "a.test" },
    { host: "10.0.0.1", via: "nas" },
    { host: "10.0.0.1", via: "a.test", mirror: true },
    { host: "127.0.0.1", via: "nas" },
    { host: "169.254.1.1", via: "a.test", mirror: true },
  ];
  expect(await kinds(connect, needs)).toBe("ask allow allow ask ask");
});

test("a deny rule binds a command outside the sandbox, and a fetch from a job only by its host", async () => {
  const { rule } = policy({ mode: "auto", rules: ["deny network curl", "deny fetch evil.test"] });
  const outside = (command) => rule("bash", "exec", { kind: "command", command, confined: true }, { kind: "outside" });
  expect(await kinds(outside, ["curl a.test", "git push"])).toBe("deny ask");

  const fromJob = (host) => rule("fetch", "exec", { kind: "own", host });
  expect(await kinds(fromJob, ["localhost:3000", "evil.test"])).toBe("allow deny");
});

test("mirrors come from the person's variables and files, and not from a workspace's", () => {
  const { home } = workbench({
    ".npmrc": "registry=http://workspace.test",
    "../.npmrc":
      "\uFEFFregistry=http://npm.test:4873/\r\n; registry=http://old.test\r\nhttps-proxy=http://proxy.test\r\n",
    "../.config/pip/pip.conf": "[global]\nextra-index-url =\n  https://me:pw@pip.test/simple\n",
  });
  const found = findMirrors({ GOPROXY: "https://go.test,direct", DATABASE_URL: "http://db.test" }, home);
  expect(found.filter((host) => host.includes(".test"))).toEqual(["go.test", "npm.test:4873", "pip.test"]);

  const moved = { CARGO_HOME: `${home}/rust` };
  writeFiles(home, { "rust/config.toml": 'registry = "sparse+http://cargo.test/"' });
  expect(findMirrors(moved, home)).toContain("cargo.test");
  expect(findMirrors(moved, home, [moved.CARGO_HOME])).not.toContain("cargo.test");
});
