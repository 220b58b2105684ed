import { saveAsTask } from "../../evals/tasks/save.ts";
import { type Build, withHost } from "../command.ts";
import { findByPrefix } from "../conversations/find.ts";
import { printNotice } from "../terminal/output.ts";

export function save(id: string, file: string, build: Build): Promise<void> {
  return withHost(build, { attended: false }, async (host) => {
    for (const warning of await saveAsTask(host, findByPrefix(host, id), file)) printNotice(warning);
    printNotice(`Saved ${file}, with a copy of the workspace beside it. Look through both before you share them.`);
  });
}
