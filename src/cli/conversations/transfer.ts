import { createReadStream } from "node:fs";
import { writeFile } from "node:fs/promises";
import { decodeText, NotTextError } from "../../host/base/text.ts";
import { checkSessionSize } from "../../host/conversations/library/pi/session.ts";
import type { Host } from "../../host/host.ts";
import { BelayError, messageOf } from "../../protocol/failure.ts";
import type { ExportFormat } from "../../protocol/library.ts";
import { usageError } from "../command.ts";
import type { JsonFlag } from "../routes/shared.ts";
import { findFolder } from "../run/begin.ts";
import { printNotice } from "../terminal/output.ts";
import { jsonLine, prose } from "../terminal/text.ts";
import { findByPrefix, shortId } from "./find.ts";

export async function exportTo(
  host: Host,
  typed: string,
  flags: { format?: ExportFormat; output?: string },
): Promise<void> {
  const { output, format = /\.jsonl$/i.test(output ?? "") ? "jsonl" : "markdown" } = flags;
  const { content } = await host.conversations.export(findByPrefix(host, typed).id, format);
  if (output === undefined) {
    process.stdout.write(process.stdout.isTTY ? prose(content) : content);
    return;
  }

  await writeFile(output, content, { flag: "wx" }).catch((error: NodeJS.ErrnoException) => {
    if (error.code === "EEXIST")
      throw usageError(`${output} exists already.`, "Name another file, or delete that one.");
    throw usageError(`Cannot write ${output}: ${messageOf(error)}.`);
  });
}

export async function importFrom(host: Host, file: string, { cwd, json }: JsonFlag & { cwd?: string }): Promise<void> {
  const workspace = cwd === undefined ? undefined : findFolder(cwd, host);
  const content = await readSession(file);
  const imported = await host.conversations.import({ content, workspace });
  const { id, name } = imported.conversation;

  process.stdout.write(json ? jsonLine(imported) : `${id}\n`);
  if (json) return;
  for (const notice of imported.notices) printNotice(notice);
  printNotice(`Imported "${name}". To go on: belay chat --conversation ${shortId(id)}`);
}

async function readSession(file: string): Promise<string> {
  const pieces: Buffer[] = [];
  let bytes = 0;
  try {
    for await (const piece of file === "-" ? process.stdin : createReadStream(file)) {
      bytes += piece.length;
      checkSessionSize(bytes);
      pieces.push(piece);
    }
    return decodeText(Buffer.concat(pieces), { mayBeCut: true });
  } catch (error) {
    if (error instanceof NotTextError) throw usageError(`${file} ${error.message}.`);
    throw error instanceof BelayError ? error : usageError(`Cannot read ${file}: ${messageOf(error)}.`);
  }
}
