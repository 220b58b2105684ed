import { spawn } from "node:child_process";
import { once } from "node:events";
import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { findBwrap, makePlace, serve } from "./place.ts";

const listen = (name: string) =>
  `http.createServer((_, reply) => reply.end("reached")).listen("${name}", () => console.log("up"))`;
const get = (name: string) => `curl -s --unix-socket ${name} http://localhost/ || echo refused`;

async function listenIn(cwd: string, name: string, before: string[] = []) {
  const [program, ...args] = [...before, process.execPath, "-e", listen(name)];
  const child = spawn(program, args, { cwd, env: {} });
  onTestFinished(() => void child.kill());
  await once(child.stdout, "data");
}

test("a socket is hidden also if it was bound by a relative path, renamed, or made in another network", async () => {
  const { bash, workspace, write } = await makePlace();
  write("project/deep/file", "");
  const container = [findBwrap(), "--unshare-user", "--unshare-net", "--die-with-parent", "--dev-bind", "/", "/"];
  await listenIn(join(workspace, "deep"), "relative.sock");
  await listenIn(workspace, "contained.sock", container);
  await serve((_, reply) => reply.end("reached"), join(workspace, "renamed.a1b2"));
  renameSync(join(workspace, "renamed.a1b2"), join(workspace, "renamed"));

  const script = ["deep/relative.sock", "contained.sock", "renamed"].map(get).join("; ");
  await expect.poll(async () => (await bash(script)).text, { timeout: 10_000 }).toBe("refused\n".repeat(3));
});

test("a socket is hidden under an unrelated name and in node_modules, also once a job has taken that name", async () => {
  const { bash, workspace, write, has } = await makePlace();
  write("project/node_modules/tool/file", "");
  await listenIn(join(workspace, "node_modules/tool"), "tool.sock");
  await serve((_, reply) => reply.end("reached"), join(workspace, "first"));
  renameSync(join(workspace, "first"), join(workspace, "unrelated"));

  const script = ["node_modules/tool/tool.sock", "unrelated"].map(get).join("; ");
  expect((await bash(script)).text).toBe("refused\n".repeat(2));

  await bash(`mkdir own; cd own; node -e '${listen("unrelated")}'`, { background: true });
  await expect.poll(() => has("project/own/unrelated"), { timeout: 10_000 }).toBe(true);
  expect((await bash(script)).text).toBe("refused\n".repeat(2));
});

test("a command is ended when the person's program begins to listen in its folder", async () => {
  const { bash, workspace, has } = await makePlace();
  const running = bash("touch up; sleep 60");
  await expect.poll(() => has("project/up"), { timeout: 10_000 }).toBe(true);
  await listenIn(workspace, "late.sock");

  expect((await running).text).toMatch(/Belay ended the command, as .* listen on \S+late\.sock/);
  expect((await bash(get("late.sock"))).text).toBe("refused\n");
});

test("a job's socket serves the conversation's commands, and one that is left over can be removed", async () => {
  const { bash, jobs, has } = await makePlace();
  await bash(`node -e '${listen("job.sock")}'`, { background: true });
  await expect.poll(() => has("project/job.sock"), { timeout: 10_000 }).toBe(true);
  expect((await bash(get("job.sock"))).text).toBe("reached");

  await jobs.close();
  await bash("rm job.sock");
  expect(has("project/job.sock")).toBe(false);
});

test("a command is ended when a container begins to listen in its folder", async () => {
  const { bash, workspace, has } = await makePlace();
  const running = bash("touch up; sleep 20");
  await expect.poll(() => has("project/up"), { timeout: 10_000 }).toBe(true);

  // As a real one, it is no child of the host's. It ends when its output has no reader.
  const container = [findBwrap(), "--unshare-user", "--unshare-net", "--dev-bind", "/", "/", process.execPath];
  const script = `${listen("boxed.sock")}; setInterval(() => process.stdout.write("."), 100)`;
  const { stdout } = spawn("setsid", ["--fork", ...container, "-e", script], { cwd: workspace, env: {} });
  onTestFinished(() => void stdout.destroy());

  expect((await running).text).toMatch(/Belay ended the command, as .* listen on \S+boxed\.sock/);
});
