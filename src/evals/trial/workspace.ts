import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { isWithin } from "../../host/base/paths.ts";
import type { Host } from "../../host/host.ts";
import { refusal } from "../refusal.ts";
import type { Task } from "../tasks/task.ts";
import { copyFiles, listFixture } from "../tree.ts";

/** Copies the fixture and trusts the copy, so that its skills load. Returns the folders of all skills, by name. */
export async function furnish(host: Host, task: Task, workspace: string): Promise<Map<string, string>> {
  const written = Object.entries(task.files);
  if (task.fixture) {
    // A link that stood in a written file's way would lead the write out of the workspace.
    const isKept = (path: string): boolean => !written.some(([name]) => isWithin(path, name));
    await copyFiles(task.fixture, workspace, (await listFixture(task.fixture)).filter(isKept));
  }
  for (const [path, content] of written) {
    await mkdir(dirname(join(workspace, path)), { recursive: true });
    await writeFile(join(workspace, path), content);
  }

  const offer = await host.trust.offer(workspace);
  if (offer.extensions.length + offer.servers.length > 0) {
    const message = `The fixture of ${task.name} brings extensions or MCP servers, which an eval does not trust.`;
    throw refusal(message, "Take them out, and install them in your own home.");
  }
  if (offer.state === "unasked") await host.trust.answer({ ...offer, trusted: true });
  if (Object.keys(task.expect.skills).length === 0) return new Map();

  const { items } = await host.skills.list(workspace);
  const usable = items.filter(({ kind, state }) => kind === "skill" && state === "on");
  return new Map(usable.map(({ name, path }) => [name.toLowerCase(), path]));
}
