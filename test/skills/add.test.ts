import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { TextReader, Uint8ArrayWriter, ZipWriter } from "@zip.js/zip.js";
import { packTar } from "modern-tar";
import { expect, test } from "vitest";
import { Installer } from "../../src/host/addons/install/installer.ts";
import { parseSource } from "../../src/host/addons/install/source.ts";
import { openSettings } from "../../src/host/base/config/settings.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { serve } from "../sandbox/place.ts";
import { makePlace, skillFile } from "../trust/place.ts";

function setUp(files = {}, homeFiles = {}) {
  const place = makePlace(files, homeFiles);
  const { home, workspace: cwd } = place;
  const env = { PATH: process.env.PATH, HOME: place.userHome };
  const settings = openSettings(home);
  // None of these packages has a dependency, so none needs the sandbox.
  const installer = new Installer({ home, settings, env, version: "1", sandbox: undefined as never });
  const list = (folder) => (existsSync(join(home.root, folder)) ? readdirSync(join(home.root, folder)) : []);

  return {
    ...{ ...place, installer, settings, list },
    read: (path) => readFileSync(join(home.root, path), "utf8"),
    add: async (source, more = {}) => (await installer.addSkills({ source, cwd, ...more })).names,
    install: async (source, more = {}) => (await installer.addExtension({ source, cwd, ...more })).names,
    shell: (script) => execFileSync("bash", ["-ec", script], { cwd, env, encoding: "utf8" }).trim(),
  };
}

async function zip(files) {
  const writer = new ZipWriter(new Uint8ArrayWriter(), { useWebWorkers: false });
  for (const [name, text] of Object.entries<string>(files)) await writer.add(name, new TextReader(text));
  return Buffer.from(await writer.close());
}

const file = (name, body) => ({ header: { name, size: body.length }, body });
const link = (name, linkname) => ({ header: { name, size: 0, type: "symlink" as const, linkname } });
const tar = async (...entries) => gzipSync(await packTar(entries));

test.each([
  ["github:a/b", { kind: "git", url: "https://github.com/a/b", name: "b", places: [{ ref: "HEAD" }] }],
  ["git:example.test/a/b@v1", { url: "https://example.test/a/b", places: [{ ref: "v1" }] }],
  ["git@example.test:a/b.git#fix/it", { url: "git@example.test:a/b.git", name: "b", places: [{ ref: "fix/it" }] }],
  ["git+ssh://git@example.test/a/b", { url: "ssh://git@example.test/a/b", places: [{ ref: "HEAD" }] }],
  [
    " https://example.test/a/b/-/tree/main/my%20skill?x=1\n",
    { url: "https://example.test/a/b", places: [{ ref: "main", path: "my skill" }, { ref: "main/my skill" }] },
  ],
  ["https://example.test/a/b/archive/main.zip?x", { kind: "download", name: "main" }],
  ["npm:@scope/pi-x@^1.2", { kind: "npm", spec: "@scope/pi-x@^1.2", name: "pi-x" }],
  ["pi-x", { kind: "npm", spec: "pi-x" }],
])("%j is understood", (typed, source) => {
  expect(parseSource(typed, { cwd: "/nonexistent", userHome: "/nonexistent", npm: true })).toMatchObject(source);
});

test("a skill comes from a folder with its programs, is not overwritten unasked, and is removed", async () => {
  const { add, list, read, home, workspace, shell, installer, skills } = setUp({
    "My Skill/SKILL.md": `\ufeff${skillFile("tidy").replaceAll("\n", "\r\n")}`,
    "My Skill/scripts/run.sh": "echo one",
    "My Skill/node_modules/x/index.js": "",
  });
  shell("cd 'My Skill'; chmod +x scripts/run.sh; ln -s scripts/run.sh go; ln -s . again");

  expect(await add('"My Skill/"')).toEqual(["tidy"]);
  expect(list("skills/tidy")).toEqual(["SKILL.md", "go", "scripts"]);
  expect(statSync(join(home.root, "skills/tidy/scripts/run.sh")).mode & 0o100).toBe(0o100);
  expect((await skills.list()).items).toMatchObject([{ name: "tidy", state: "on" }, { source: "built-in" }]);

  writeFiles(workspace, { "My Skill/scripts/run.sh": "echo two" });
  await expect(add("My Skill")).rejects.toThrow("You already have tidy");
  expect(read("skills/tidy/go")).toBe("echo one");
  await add("My Skill/SKILL.md", { replace: true });
  expect(read("skills/tidy/go")).toBe("echo two");

  await expect(installer.removeSkill("..")).rejects.toThrow("There is no skill");
  await installer.removeSkill("/skill:Tidy");
  expect([list("skills"), list("addons")]).toEqual([[], []]);
});

test("of a linked skill only the link is removed, and a linked collection is left alone", async () => {
  const { installer, home, workspace, list } = setUp({
    "a/SKILL.md": skillFile("a"),
    "all/b/SKILL.md": skillFile("b"),
  });
  mkdirSync(join(home.root, "skills"));
  for (const name of ["a", "all"]) symlinkSync(join(workspace, name), join(home.root, "skills", name));

  await installer.removeSkill("a");
  await expect(installer.removeSkill("b")).rejects.toThrow("is part of");
  expect(list("skills")).toEqual(["all"]);
  expect(["a", "all/b"].map((name) => existsSync(join(workspace, name, "SKILL.md")))).toEqual([true, true]);
});

test("skills come from archives as people make them, on disk or at an address", async () => {
  const { add, list, read } = setUp({
    "mac.skill": await zip({ "one/SKILL.md": skillFile("one"), "__MACOSX/one/._SKILL.md": "x", "one/.DS_Store": "x" }),
    "Flat.ZIP": await zip({ "SKILL.md": "---\ndescription: Use when asked\n---", "references\\a.md": "A" }),
  });
  const archive = await tar(
    file("./r/two/SKILL.md", skillFile("two")),
    file("r/a.md", "A"),
    link("r/two/a", "../a.md"),
  );
  const { url } = await serve((request, reply) => {
    if (request.url === "/a.tgz") reply.writeHead(302, { location: "/real" }).end();
    else reply.writeHead(request.url === "/real" ? 200 : 404).end(archive);
  });

  expect([await add("mac.skill"), await add("Flat.ZIP"), await add(`${url}/a.tgz`)]).toEqual([
    ["one"],
    ["Flat"],
    ["two"],
  ]);
  expect([list("skills/one"), read("skills/Flat/references/a.md"), read("skills/two/a")]).toEqual([
    ["SKILL.md"],
    "A",
    "A",
  ]);
  await expect(add(`${url}/gone.zip`)).rejects.toThrow("answered with 404");
});

test("a source that is wrong says why, and leaves nothing", async () => {
  const main = file("a/SKILL.md", skillFile("a"));
  const { add, list, workspace, root } = setUp({
    "notes.txt": "Private",
    "empty/README.md": "",
    "mixed/a/SKILL.md": skillFile("a"),
    "mixed/b/SKILL.md": "# No front matter",
    "cut.zip": (await zip({ "SKILL.md": skillFile("a") })).subarray(0, 60),
    "cut.tgz": (await tar(main)).subarray(0, 60),
    "up.tgz": await tar(main, file("../up.md", "x")),
  });
  writeFiles(workspace, {
    "out.tgz": await tar(main, link("a/notes", join(workspace, "notes.txt"))),
    "through.tgz": await tar(main, link("a/out", root), file("a/out/planted", "x")),
  });

  for (const [source, why] of Object.entries({
    "./gone": "There is no",
    "notes.txt": "is not a zip or tar archive",
    empty: "There is no SKILL.md in empty",
    mixed: "The skill b cannot be used",
    "cut.zip": "cannot be unpacked",
    "cut.tgz": "cannot be unpacked",
    "up.tgz": "would land outside",
    "out.tgz": "is a link that leads out",
    "through.tgz": "cannot be unpacked",
    "npm:pi-x": "is a package",
    [`file://${workspace}/empty`]: "git could not fetch it",
  })) {
    await expect(add(source), source).rejects.toThrow(why);
  }
  await expect(add("mixed", { only: ["c"] })).rejects.toThrow("has no skill c");
  expect([list("skills"), list("addons"), existsSync(join(root, "planted"))]).toEqual([[], [], false]);
  expect(await add("mixed", { only: ["A"] })).toEqual(["a"]);
});

test("a repository gives the skills that it publishes, as of a branch or a commit", async () => {
  const { add, list, read, workspace, shell } = setUp({
    "skills/a/SKILL.md": skillFile("a", "First."),
    "skills/b/SKILL.md": skillFile("b"),
    "template/SKILL.md": skillFile("template"),
  });
  const commit = "git add .; git -c user.name=A -c user.email=a@example.test commit -qm c; git rev-parse HEAD";
  const first = shell(`git init -q; ${commit}`);
  shell(`echo Second. >> skills/a/SKILL.md; ${commit}`);

  expect(await add(`file://${workspace}`)).toEqual(["a", "b"]);
  expect([list("skills/a"), read("skills/a/SKILL.md")]).toEqual([["SKILL.md"], expect.stringContaining("Second.")]);
  await add(`file://${workspace}#${first}`, { only: ["a"], replace: true });
  expect(read("skills/a/SKILL.md")).not.toContain("Second.");
  await expect(add(`file://${workspace}@gone`)).rejects.toThrow("remote ref gone");

  // Git takes this address for the folder, so nothing is sent anywhere.
  shell(`git branch fix/it; git config --global url.file://${workspace}.insteadOf https://example.test/a/b`);
  expect(await add("https://example.test/a/b/blob/fix/it/template/SKILL.md")).toEqual(["template"]);
  await expect(add("https://example.test/a/b/tree/fix/it/gone")).rejects.toThrow("has no gone in fix/it");
});

test("a package keeps its grants through an update, and none pass to another of its name", async () => {
  const manifest = (name) => JSON.stringify({ name, dependencies: { "@earendil-works/pi-ai": "*" } });
  const { install, installer, settings, list } = setUp(
    {
      "one/package.json": manifest("@one/tools"),
      "one/index.ts": "",
      "two/package.json": manifest("@two/tools"),
      "two/skills/a/SKILL.md": skillFile("a"),
      "unbuilt/package.json": '{ "pi": { "extensions": ["dist/index.js"] } }',
      "plain/package.json": "{}",
      "tools.js": "",
    },
    { "config.json": '{ "extensions": { "tools": { "network": true } } }' },
  );
  await expect(install("one")).rejects.toThrow("could be the folder here or a package");
  await expect(install("npm:../one")).rejects.toThrow("is not the name of a package");
  await expect(install("./unbuilt")).rejects.toThrow("names dist/index.js, which does not exist");
  await expect(install("./plain")).rejects.toThrow("has no extension, skill or template");

  expect(await install("./one")).toEqual(["tools"]);
  await install("./one", { replace: true });
  expect(settings.current().extensions.tools.network).toBe(true);

  await expect(install("./two")).rejects.toThrow("You already have tools");
  await install("./two", { replace: true });
  expect(settings.current().extensions).toEqual({});
  await installer.removeExtension("npm:@two/tools");
  expect(list("extensions")).toEqual([]);

  await install("./one");
  await install("tools.js", { replace: true });
  expect(list("extensions")).toEqual(["tools.js"]);
});
