import { hash } from "node:crypto";
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { expect, test } from "vitest";
import { findChromium } from "../../bin/launcher/chromium.js";
import { findOnPath } from "../../src/host/sandbox/programs.ts";
import { writeFiles } from "../../src/testkit/folders.ts";
import { fetchOnce, onThisMachine, startMachine, TOKEN } from "./machine.ts";

const lacks = (program: string) => !findOnPath(program, process.env);
const endsWith = (text: string) => expect.stringMatching(new RegExp(`${text}\\s*$`));

async function startWithNode(scripts = {}) {
  const project = { name: "app", scripts: { test: "node -p \"require('answer')\"", ...scripts } };
  const machine = await startMachine({ "package.json": JSON.stringify(project), ".gitignore": "node_modules\n" });
  const { url, mirror, userHome } = machine;
  const tools = await fetchOnce(
    "node",
    "npm install --prefix . pnpm@10 husky@9 && npm pack ./node_modules/husky --ignore-scripts",
  );

  await machine.install(dirname(dirname(realpathSync(process.execPath))), ".nvm/versions/node/v24");
  await machine.install(join(tools, "node_modules/pnpm"), ".local/share/pnpm/.tools/pnpm");
  machine.addToPath(".local/share/pnpm", ".nvm/versions/node/v24/bin");

  writeFiles(mirror, {
    "package/package.json": '{"name":"answer","version":"1.0.0"}',
    "package/index.js": "module.exports = 42",
  });
  await machine.person(
    `tar czf answer.tgz package; cp ${tools}/husky-*.tgz husky.tgz; ln -s .tools/pnpm/bin/pnpm.cjs ~/.local/share/pnpm/pnpm`,
    mirror,
  );
  for (const manifest of [join(mirror, "package"), join(tools, "node_modules/husky")]) {
    const { name, version, bin } = JSON.parse(readFileSync(join(manifest, "package.json"), "utf8"));
    const versions = { [version]: { name, version, bin, dist: { tarball: `${url}/${name}.tgz` } } };
    writeFiles(mirror, { [name]: JSON.stringify({ name, "dist-tags": { latest: version }, versions }) });
  }
  writeFiles(userHome, { ".npmrc": `registry=${url}\n//elsewhere.test/:_authToken=${TOKEN}\n` });
  return machine;
}

test("npm from nvm's folder installs and tests, and husky's hooks work once the person has set them up", async () => {
  await using machine = await startWithNode({ prepare: "husky" });
  await machine.person("git init -q; mkdir .husky; echo 'echo hooked' > .husky/pre-commit");

  const [where, installed, tested] = await machine.agent(
    "type -p node",
    "npm install answer husky --no-audit && npm run prepare",
    "npm test -s",
  );
  expect([where, tested]).toEqual([expect.stringContaining("/.nvm/"), "42\n"]);
  expect(installed).toMatch(/added 2 packages.*hookspath = \.husky\/_.*writable: "\.git\/config"/is);

  await machine.person("npm run prepare");
  const [again, committed] = await machine.agent("npm install --no-audit", "git add . && git commit -qm first");
  expect(again).not.toMatch(/Exit code|Sandbox|outside the sandbox/);
  expect(committed).toBe("hooked\n");
});

test("pnpm installs beside what the person installed, and leaves their store alone", async () => {
  await using machine = await startWithNode();
  await machine.person("pnpm add answer");
  const store = () => machine.person("find ~/.local/share/pnpm/store -type f | sort | xargs cksum");
  const before = await store();

  expect(await machine.agent("pnpm add husky", "pnpm -s test")).toEqual([
    expect.stringMatching(/\+ husky.*Done/s),
    "42\n",
  ]);
  expect([await store(), machine.exists(".pnpm-store")]).toEqual([before, false]);
  await machine.person("pnpm remove husky");
});

async function startWithPython() {
  const machine = await startMachine({ "main.py": "import answer\nprint(answer.VALUE)\n" });
  const info = "answer-1.0.dist-info";
  const wheel = "answer-1.0-py3-none-any.whl";
  writeFiles(machine.mirror, {
    "answer.py": "VALUE = 42\n",
    [`${info}/METADATA`]: "Metadata-Version: 2.1\nName: answer\nVersion: 1.0\n",
    [`${info}/WHEEL`]: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    [`${info}/RECORD`]: `answer.py,,\n${info}/METADATA,,\n${info}/WHEEL,,\n${info}/RECORD,,\n`,
    "simple/answer/index.html": `<!DOCTYPE html><a href="/${wheel}">${wheel}</a>`,
  });
  await onThisMachine(`python3 -m zipfile -c ${wheel} answer.py ${info}`, machine.mirror);

  const [root, prefix] = [await onThisMachine("pyenv root"), await onThisMachine("pyenv prefix")];
  for (const part of ["bin", "libexec", "pyenv.d"]) await machine.install(join(root, part), `.pyenv/${part}`);
  const version = join(machine.userHome, ".pyenv/versions", basename(prefix));
  const leftOut = "--exclude=site-packages --exclude=test --exclude=*.a --exclude=*.opt-?.pyc";
  await onThisMachine(`mkdir -p '${version}'; tar c ${leftOut} bin/python* lib | tar x -C '${version}'`, prefix);
  machine.addToPath(".local/bin", ".pyenv/shims", ".pyenv/bin");
  await machine.person(`pyenv global ${basename(prefix)}; pyenv rehash`);
  return machine;
}

test("pyenv's Python makes a venv, in which pip installs", async ({ skip }) => {
  skip(lacks("pyenv"), "pyenv is not installed");
  await using machine = await startWithPython();
  const index = machine.url.replace("//", `//me:${TOKEN}@`);
  writeFiles(machine.userHome, { ".config/pip/pip.conf": `[global]\nindex-url = ${index}/simple\n` });

  expect(
    await machine.agent(
      "pyenv which python",
      "python -m venv .venv && .venv/bin/pip install answer",
      ".venv/bin/python main.py",
    ),
  ).toEqual([
    expect.stringContaining(`${machine.userHome}/.pyenv/versions/`),
    expect.stringContaining("Successfully installed answer-1.0"),
    "42\n",
  ]);
});

test("uv adds a dependency and runs a project, whose environment then works for the person", async ({ skip }) => {
  skip(lacks("pyenv"), "pyenv is not installed");
  await using machine = await startWithPython();
  await machine.install(join(await fetchOnce("uv", "python3 -m pip install --target . uv"), "bin"), ".local/bin");
  writeFiles(machine.userHome, {
    ".config/uv/uv.toml": `python-downloads = "never"\n\n[[index]]\nurl = "${machine.url}/simple"\ndefault = true\n`,
  });

  expect(await machine.agent("uv init -q --bare && uv add -q answer", "uv run -q main.py")).toEqual([
    "[No output]",
    "42\n",
  ]);
  expect(await machine.person(".venv/bin/python main.py")).toBe("42\n");
});

test("rustup's cargo fetches a crate, and later builds from the person's cache with the mirror down", async ({
  skip,
}) => {
  skip(lacks("rustup"), "rustup is not installed");
  const manifest = (name: string) => `[package]\nname = "${name}"\nversion = "1.0.0"\nedition = "2021"\n`;
  await using machine = await startMachine({
    "Cargo.toml": `${manifest("app")}[dependencies]\nanswer = "1"\n`,
    "src/main.rs": 'fn main() { println!("{}", answer::VALUE) }',
  });
  const { mirror, url, userHome } = machine;

  writeFiles(mirror, {
    "answer-1.0.0/Cargo.toml": manifest("answer"),
    "answer-1.0.0/src/lib.rs": "pub const VALUE: u8 = 42;",
  });
  await onThisMachine("tar czf answer.crate answer-1.0.0", mirror);
  const cksum = hash("sha256", readFileSync(join(mirror, "answer.crate")));
  writeFiles(mirror, {
    "config.json": JSON.stringify({ dl: `${url}/{crate}.crate` }),
    "an/sw/answer": JSON.stringify({ name: "answer", vers: "1.0.0", deps: [], features: {}, cksum }),
  });

  const toolchain = await onThisMachine("rustc --print sysroot");
  for (const part of ["bin", "lib"])
    await machine.install(join(toolchain, part), `.rustup/toolchains/${basename(toolchain)}/${part}`);
  await machine.install(dirname(findOnPath("rustup", process.env)), ".cargo/bin");
  machine.addToPath(".cargo/bin");
  writeFiles(userHome, {
    ".rustup/settings.toml": `version = "12"\ndefault_toolchain = "${basename(toolchain)}"\n[overrides]\n`,
    ".cargo/config.toml": `[source.crates-io]\nreplace-with = "mirror"\n[source.mirror]\nregistry = "sparse+${url}/"\n`,
    ".cargo/credentials.toml": `[registry]\ntoken = "${TOKEN}"\n`,
  });

  await machine.person("cargo --version");

  expect(await machine.agent("cargo run -q", "grep -Rs token ~/.cargo/*.toml")).toEqual([
    "42\n",
    expect.stringContaining("Exit code"),
  ]);
  expect(existsSync(join(userHome, ".cargo/registry"))).toBe(false);

  await machine.person("cargo fetch; rm -r target");
  machine.takeMirrorDown();
  expect(await machine.agent("cargo run -q --offline")).toEqual(["42\n"]);
});

test("Go fetches a module, and later builds from the person's cache with the mirror down", async ({ skip }) => {
  skip(lacks("go"), "Go is not installed");
  const module = "example.test/answer";
  await using machine = await startMachine({
    "go.mod": "module app\n\ngo 1.21\n",
    "main.go": `package main\n\nimport "${module}"\n\nfunc main() { println(answer.Value) }\n`,
  });
  const { mirror, url, userHome } = machine;

  writeFiles(mirror, {
    [`${module}@v1.0.0/go.mod`]: `module ${module}\n`,
    [`${module}@v1.0.0/answer.go`]: "package answer\n\nconst Value = 42\n",
    [`${module}/@v/list`]: "v1.0.0\n",
    [`${module}/@v/v1.0.0.info`]: '{"Version":"v1.0.0"}',
    [`${module}/@v/v1.0.0.mod`]: `module ${module}\n`,
  });
  const zip = `import glob, zipfile\nwith zipfile.ZipFile("${module}/@v/v1.0.0.zip", "w") as z: [z.write(f) for f in glob.glob("${module}@*/*")]`;
  await onThisMachine(`python3 -c '${zip}'`, mirror);
  await machine.install(await onThisMachine("go env GOROOT"), "sdk/go");
  machine.addToPath("go/bin", "sdk/go/bin");
  await machine.person(`go env -w GOPROXY=${url} GOSUMDB=off GOFLAGS=-modcacherw`);

  expect(await machine.agent(`go get ${module} && go run .`)).toEqual([
    endsWith("added example.test/answer v1.0.0\\n42"),
  ]);
  expect(existsSync(join(userHome, "go/pkg/mod/example.test"))).toBe(false);

  await machine.person("go mod download");
  machine.takeMirrorDown();
  expect(await machine.agent("go list -deps . 2>&1 | grep -e answer -e app")).toEqual([`${module}\napp\n`]);
});

test("Maven compiles with plugins from the mirror, and later from the person's cache, offline", async ({ skip }) => {
  skip(lacks("mvn"), "Maven is not installed");
  const files = {
    "pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>app</groupId><artifactId>app</artifactId><version>1</version>
      <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties></project>`,
    "src/main/java/App.java": "class App { public static void main(String[] args) { System.out.println(42); } }",
  };
  await using machine = await startMachine(files);
  const { url, userHome, requests } = machine;

  const packages = join(
    await fetchOnce("maven", 'mvn -q -B -Dmaven.repo.local="$PWD/repository" compile', files),
    "repository",
  );
  await onThisMachine(`cp -r '${packages}/.' .; find . -name _remote.repositories -delete`, machine.mirror);
  const installation = dirname(dirname(realpathSync(findOnPath("mvn", process.env))));
  await machine.person(`mkdir -p ~/.sdkman/candidates/maven; cd $_; cp -rL '${installation}' 3; ln -s 3 current`);
  machine.addToPath(".sdkman/candidates/maven/current/bin");

  const server = `<server><id>mirror</id><username>me</username><password>${TOKEN}</password></server>`;
  const mirror = `<mirror><id>mirror</id><mirrorOf>*</mirrorOf><url>${url}</url></mirror>`;
  writeFiles(userHome, {
    ".m2/settings.xml": `<settings><servers>${server}</servers><mirrors>${mirror}</mirrors></settings>`,
  });

  const build = (options: string) => `mvn -q -B ${options} compile && java -cp target/classes App`;
  expect(await machine.agent(build(""), "cat ~/.m2/settings.xml")).toEqual([
    endsWith("42"),
    expect.stringContaining(mirror),
  ]);
  expect(requests).toContainEqual(expect.stringMatching(/maven-compiler-plugin.*\.jar$/));
  expect(existsSync(join(userHome, ".m2/repository"))).toBe(false);

  await machine.person(`cp -r '${packages}' ~/.m2; rm -r target`);
  expect(await machine.agent(build("--offline"))).toEqual([endsWith("42")]);
});

test("headless Chromium starts, with its profile in the private home", async ({ skip }) => {
  const chromium = findChromium();
  skip(!chromium, "Chromium is not installed");
  await using machine = await startMachine({ "page.html": "<script>document.write(6 * 7, '!')</script>" });

  const [page] = await machine.agent(
    `${chromium} --headless --no-sandbox --no-proxy-server --disable-background-networking --dump-dom "file://$PWD/page.html" 2>/dev/null`,
  );
  expect(page).toContain("42!");
  expect(existsSync(join(machine.userHome, ".config"))).toBe(false);
});
