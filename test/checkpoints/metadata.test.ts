import { spawnSync } from "node:child_process";
import { expect, test } from "vitest";
import { openPlace } from "./place.ts";

test("a file that is put back keeps its extended attributes", async ({ skip }) => {
  await using place = openPlace({ a: "old" });
  const python = (code) =>
    spawnSync("python3", ["-c", `import os; ${code}`], { cwd: place.workspace, encoding: "utf8" });
  skip(python('os.setxattr("a", "user.tag", b"red")').status !== 0, "This needs Python, and extended attributes");

  await place.rewind(await place.turn("echo new > a"));
  expect([place.read("a"), python('print(os.getxattr("a", "user.tag"))').stdout]).toEqual(["old", "b'red'\n"]);
});

test("what was deleted gets its attributes, access lists and owner back, and so does a replaced file", async ({
  skip,
}) => {
  await using place = openPlace({ gone: "x", replaced: "x", "folder/inner": "x" });
  const python = (code) =>
    spawnSync("python3", ["-c", `import os, struct\nfor p in ["gone", "replaced", "folder"]: ${code}`], {
      cwd: place.workspace,
      encoding: "utf8",
    });
  const list = "struct.pack('<I' + 'HHi' * 5, 2, 1, 7, -1, 2, 4, os.getuid(), 4, 5, -1, 16, 5, -1, 32, 0, -1)";
  const marked = python(`os.setxattr(p, "user.tag", b"\\xff\\0"); os.setxattr(p, "system.posix_acl_access", ${list})`);
  skip(marked.status !== 0, "This needs Python, extended attributes and access lists");
  // Only root can give a file away.
  python('p == "replaced" or os.chown(p, 1234, 1234)');

  const describe = () =>
    python("print(os.stat(p)[0], os.stat(p)[4:6], sorted((n, os.getxattr(p, n)) for n in os.listxattr(p)))").stdout;
  const before = describe();
  expect(before.match(/posix_acl_access/g)).toHaveLength(3);

  await place.rewind(await place.turn("rm -r gone folder; echo y > new; mv new replaced"));
  expect(describe()).toBe(before);
});

test("a change of only attributes, access lists or the owner is shown, rewound and undone", async ({ skip }) => {
  await using place = openPlace({ a: "x", "folder/inner": "x" });
  const each = (code) => `python3 -c "import os, struct\nfor p in ['a', 'folder']: ${code}"`;
  const marked = spawnSync("sh", ["-c", each("os.setxattr(p, 'user.gone', b'1'); os.setxattr(p, 'user.set', b'1')")], {
    cwd: place.workspace,
  });
  skip(marked.status !== 0, "This needs Python, and extended attributes");
  const describe = () =>
    place.sh(each("print(os.stat(p)[:2], os.stat(p)[4:6], sorted((n, os.getxattr(p, n)) for n in os.listxattr(p)))"));
  const before = describe();

  const list =
    "struct.pack('<I' + 'HHi' * 5, 2, 1, m >> 6 & 7, -1, 2, 4, 1234, 4, m >> 3 & 7, -1, 16, m >> 3 & 7, -1, 32, m & 7, -1)";
  const turn = await place.turn(
    each(
      `m = os.stat(p)[0]; os.setxattr(p, 'system.posix_acl_access', ${list}); os.removexattr(p, 'user.gone'); ` +
        "os.setxattr(p, 'user.set', b'2'); os.setxattr(p, 'user.new', b'2'); os.getuid() or os.chown(p, 1234, 1234)",
    ),
  );
  const after = describe();
  expect(after.match(/posix_acl_access/g)).toHaveLength(2);
  expect(turn.changes.files.map(({ path, kind }) => `${kind} ${path}`)).toEqual(["modified a", "modified folder"]);

  const rewind = await place.rewind(turn);
  expect([rewind.restored, describe()]).toEqual([["a", "folder"], before]);
  await place.undo(rewind);
  expect(describe()).toBe(after);
});

test("an attribute that the person has set since is no conflict, and stays", async ({ skip }) => {
  await using place = openPlace({ a: "old" });
  const set = (name, value) => `python3 -c "import os; os.setxattr('a', 'user.${name}', b'${value}')"`;
  skip(spawnSync("sh", ["-c", set("tag", "red")], { cwd: place.workspace }).status !== 0, "This needs attributes");

  const turn = await place.turn(`echo new > a; ${set("tag", "blue")}; ${set("added", "1")}`);
  place.sh(`${set("tag", "green")}; ${set("mine", "1")}`);
  await place.rewind(turn);

  const found = place.sh(`python3 -c "import os; print(sorted((n, os.getxattr('a', n)) for n in os.listxattr('a')))"`);
  expect([place.read("a"), found.trim()]).toEqual(["old", "[('user.mine', b'1'), ('user.tag', b'green')]"]);
});

test.skipIf(process.platform !== "linux")("names that are not UTF-8 keep their attributes", async ({ skip }) => {
  await using place = openPlace();
  const each = (code) => `python3 -c "import os\nfor p in [b'f\\xe9', b'd\\xe9', b'd\\xe9/plain']: ${code}"`;
  const names = `f=$(printf 'f\\351'); d=$(printf 'd\\351');`;
  place.sh(`${names} mkdir $d; echo old > $f; echo old > $d/plain`);
  try {
    const marked = spawnSync("sh", ["-c", each("os.setxattr(p, 'user.tag', b'red')")], { cwd: place.workspace });
    skip(marked.status !== 0, "This needs Python, and extended attributes");

    await place.rewind(await place.turn(`${names} echo new > $f; rm -r $d`));
    expect(place.sh(each("print(os.getxattr(p, 'user.tag'))"))).toBe("b'red'\n".repeat(3));
    expect(place.sh("cat f*; ls -A | wc -l")).toBe("old\n2\n");
  } finally {
    place.sh(`${names} rm -rf $f $d`);
  }
});
