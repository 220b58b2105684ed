import type { FolderEntry } from "../../../protocol/files.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { call, failureOf } from "../../state/connection/api.ts";
import { nameOwnFolder } from "../../state/short-path.ts";
import { folderName } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { wordLater } from "../../text/words.ts";

/** One line of the tree. A note says why a folder shows less than might be expected. */
export interface Row {
  /** Not the path, as one attached folder can lie inside another. */
  key: string;
  kind: FolderEntry["kind"] | "note";
  name: string;
  path: string;
  depth: number;
  expanded?: boolean;
  /** The folder of a file that was found by name. */
  place?: string;
}

/** The lines in order. `expanded` holds the person's choices by key; without one, only the workspace is open. */
export async function loadTree(conversationId: ConversationId, expanded: ReadonlyMap<string, boolean>): Promise<Row[]> {
  const params = { conversationId };

  async function unfold(row: Row, byDefault = false): Promise<Row[]> {
    if (row.kind !== "folder") return [row];
    if (!(expanded.get(row.key) ?? byDefault)) return [{ ...row, expanded: false }];
    return [{ ...row, expanded: true }, ...(await loadChildren(row))];
  }

  async function loadChildren(folder: Row): Promise<Row[]> {
    const { key, path, depth } = folder;
    try {
      const { entries, total } = await call("listFiles", { params, query: { path } });
      if (total === 0) return [note(t("files.emptyFolder"), folder)];

      const children = entries.map(({ name, kind }) =>
        unfold({ key: `${key}/${name}`, path: `${path}/${name}`, depth: depth + 1, name, kind }),
      );
      const count = total - entries.length;
      const rest = count > 0 ? [note(t("files.unlisted", { count }), folder)] : [];
      return [...(await Promise.all(children)).flat(), ...rest];
    } catch (error) {
      const failure = failureOf(error);
      const word = await wordLater(failure);
      return [note(nameOwnFolder(word(failure, "message")), folder)];
    }
  }

  const roots = (await call("listFileRoots", { params })).map(({ kind, path }) => {
    const name = kind === "uploads" || kind === "output" ? t(`files.root.${kind}`) : folderName(nameOwnFolder(path));
    return unfold({ key: `${path}\0`, kind: "folder", name, path, depth: 0 }, kind === "workspace");
  });
  return (await Promise.all(roots)).flat();
}

export async function loadMatches(conversationId: ConversationId, text: string): Promise<Row[]> {
  const { matches, complete } = await call("findFiles", { params: { conversationId }, query: { text, limit: 100 } });
  const rows = matches.map(({ path }): Row => {
    const parts = path.split("/");
    return { key: path, kind: "file", name: parts.pop() ?? path, path: `./${path}`, depth: 0, place: parts.join("/") };
  });

  if (!complete) return [...rows, note(t("files.incomplete"))];
  return rows.length > 0 ? rows : [note(t("files.noMatch"))];
}

function note(name: string, folder?: Row): Row {
  return { key: `${folder?.key}/`, kind: "note", name, path: "", depth: folder ? folder.depth + 1 : 0 };
}
