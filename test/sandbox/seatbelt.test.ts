import { expect, test } from "vitest";
import { commandPolicy, loadSeatbelt } from "../../src/host/sandbox/seatbelt.ts";
import { makePlace } from "./place.ts";

// This checks the profile that macOS would be given, not that macOS enforces it.
test("the macOS profile follows the boundary", async () => {
  const { boundary, workspace, userHome, outside } = await makePlace();
  outside("git init -q project");
  const wrap = await loadSeatbelt();
  const profile = (link) => wrap(commandPolicy({ script: "ls", boundary, link, granted: [] }));
  const rules = (head: string) =>
    profile(undefined)
      .split(/^(?=\()/m)
      .filter((rule) => rule.startsWith(`(${head}`))
      .join("");

  expect(rules("deny file-read*")).toContain(`(subpath "${userHome}/.ssh")`);
  expect(rules("allow file-read*")).toContain(`(subpath "${boundary.own.scratch}")`);
  expect(rules("allow file-write*")).toContain(`(subpath "${workspace}")`);
  expect(rules("allow file-write*")).not.toContain(userHome);
  expect(rules("deny file-write*")).toContain(`(subpath "${workspace}/.git/hooks")`);
  expect(profile(undefined)).not.toContain("(allow network");
  const proxy = new URL("http://127.0.0.1:4000");
  const outbound = (localPorts) => profile({ proxy, localPorts }).match(/(?<=network-outbound \(remote ip )[^)]+/g);
  expect(outbound([5432])).toEqual(['"localhost:4000"', '"localhost:5432"']);
  expect(outbound("all")).toContain('"localhost:*"');
});
