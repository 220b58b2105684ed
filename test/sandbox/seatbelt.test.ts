import { expect, test } from "vitest";
import { commandPolicy, loadSeatbelt } from "../../src/host/sandbox/seatbelt.ts";
import { makePlace } from "./place.ts";

// This checks the profile that macOS would be given, not that macOS enforces it.
test("the macOS profile follows the boundary", async () => {
  const { boundary, workspace, userHome, outside } = await makePlace();
  outside("git init -q project");
  const wrap = await loadSeatbelt();
  const profile = (network: boolean) => wrap(commandPolicy({ script: "ls", boundary, network, granted: [] }));
  const rules = (head: string) =>
    profile(false)
      .split(/^(?=\()/m)
      .filter((rule) => rule.startsWith(`(${head}`))
      .join("");

  expect(rules("deny file-read*")).toContain(`(subpath "${userHome}/.ssh")`);
  expect(rules("allow file-read*")).toContain(`(subpath "${boundary.own.scratch}")`);
  expect(rules("allow file-write*")).toContain(`(subpath "${workspace}")`);
  expect(rules("allow file-write*")).not.toContain(userHome);
  expect(rules("deny file-write*")).toContain(`(subpath "${workspace}/.git/hooks")`);
  expect(profile(false)).not.toContain("(allow network");
  expect(profile(true)).toContain("(allow network*)");
});
