import { expect, test } from "vitest";
import { decideAccess } from "../../src/host/sandbox/access.ts";
import { commandPolicy, linkHome, loadSeatbelt } from "../../src/host/sandbox/seatbelt.ts";
import { makePlace } from "./place.ts";

// This checks the profile that macOS would be given, not that macOS enforces it.
test("the macOS profile follows the boundary", async () => {
  const { draw, terms, workspace, userHome, outside, write } = await makePlace();
  outside("git init -q project");
  for (const name of ["home/tools/bin/tool", "home/tools/lib/library", "home/notes/a", "project/.env"]) write(name, "");
  Object.assign(terms, { read: [`${userHome}/notes`], rules: [{ tool: "read", match: ".env", decision: "deny" }] });
  const boundary = draw();
  const wrap = await loadSeatbelt();
  const command = { script: "ls", boundary, granted: [] };
  const access = await decideAccess(command);
  const profile = (link) => wrap(commandPolicy({ ...command, link }, access));
  const rules = (head: string) =>
    profile(undefined)
      .split(/^(?=\()/m)
      .filter((rule) => rule.startsWith(`(${head}`))
      .join("");

  expect(rules("deny file-read*")).toContain(`(subpath "${userHome}/.ssh")`);
  for (const closed of [userHome, `${workspace}/.env`]) {
    expect(rules("deny file-read*")).toContain(`(subpath "${closed}")`);
  }
  for (const lent of [boundary.own.scratch, `${userHome}/notes`, `${userHome}/tools`]) {
    expect(rules("allow file-read*")).toContain(`(subpath "${lent}")`);
  }
  const HOME = linkHome(command, access);
  expect(outside(`cd ${HOME}; ls notes; HOME=$PWD git config user.name`)).toBe("a\nTest Person\n");
  expect(rules("allow file-write*")).toContain(`(subpath "${workspace}")`);
  expect(rules("allow file-write*")).not.toContain(userHome);
  expect(rules("deny file-write*")).toContain(`(subpath "${workspace}/.git/hooks")`);
  expect(profile(undefined)).not.toContain("(allow network");
  const proxy = new URL("http://127.0.0.1:4000");
  const outbound = (localPorts) => profile({ proxy, localPorts }).match(/(?<=network-outbound \(remote ip )[^)]+/g);
  expect(outbound([5432])).toEqual(['"localhost:4000"', '"localhost:5432"']);
  expect(outbound("all")).toContain('"localhost:*"');
});
