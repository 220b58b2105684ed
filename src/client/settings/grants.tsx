import { Folder, MessageSquare, Plus } from "lucide-react";
import { type ReactNode, type SubmitEvent, useId, useState } from "react";
import type { NewGrant, StoredGrant } from "../../protocol/permission.ts";
import { Button } from "../controls/button.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { call } from "../state/connection/api.ts";
import { useAction, useLoaded } from "../state/requests.ts";
import { shortPath } from "../state/short-path.ts";
import { t } from "../text/translate.ts";
import { Visible } from "../text/visible.tsx";
import { useWords } from "../text/words.ts";

const EXAMPLES: Record<NewGrant["kind"], string> = {
  read: "~/notes",
  write: "~/exports",
  host: "example.com",
  env: "NODE_ENV",
};
const KINDS = Object.keys(EXAMPLES) as NewGrant["kind"][];

const load = (): Promise<StoredGrant[]> => call("listGrants");

/** Each change is made at once. */
export function GrantList({ folders }: { folders: string[] }): ReactNode {
  const [revision, setRevision] = useState(0);
  const { value: grants, failure } = useLoaded(load, revision);
  const action = useAction();

  const change = (request: () => Promise<unknown>): Promise<void> =>
    action.run(() => request().finally(() => setRevision((count) => count + 1)));
  const revoke = (id: number): Promise<void> => change(() => call("revokeGrant", { params: { grantId: id } }));

  const newestFirst = grants?.toReversed() ?? [];
  const groups = Map.groupBy(newestFirst, ({ folder, conversationId }) => folder ?? conversationId);
  const sorted = [...groups].toSorted(([, [one]], [, [other]]) => Number(!one?.folder) - Number(!other?.folder));

  return (
    <>
      {grants?.length === 0 && <p className="text-faint text-sm">{t("permissions.grants.none")}</p>}
      {sorted.map(([holder, held]) => (
        <HolderGrants key={holder} grants={held} onRevoke={revoke} />
      ))}
      <AddGrant folders={folders} onAdd={(body, then) => change(() => call("addGrant", { body }).then(then))} />
      <FailureNotice failure={action.failure ?? failure} />
    </>
  );
}

function HolderGrants({ grants, onRevoke }: { grants: StoredGrant[]; onRevoke(id: number): void }): ReactNode {
  const word = useWords();
  const { folder, conversationName } = grants[0] ?? {};

  return (
    <div className="rounded-lg border">
      <h4 className="flex items-center gap-2 border-b px-3 py-2 font-medium text-sm wrap-anywhere">
        {folder ? <Folder className="text-muted" /> : <MessageSquare className="text-muted" />}
        <Visible text={folder ? shortPath(folder) : (conversationName ?? "")} />
      </h4>
      <ul className="divide-y">
        {grants.map((grant) => (
          <li key={grant.id} className="flex items-center gap-3 py-1 pr-1 pl-3 text-sm">
            <span className="min-w-0 flex-1 wrap-anywhere">
              <Visible text={word(grant, "allows")} />
            </span>
            <Button
              tone="quiet"
              aria-label={t("permissions.grants.revokeOne", { allows: word(grant, "allows") })}
              onClick={() => onRevoke(grant.id)}
            >
              {t("permissions.grants.revoke")}
            </Button>
          </li>
        ))}
      </ul>
    </div>
  );
}

interface AddProps {
  folders: string[];
  onAdd(grant: NewGrant, then: () => void): void;
}

function AddGrant({ folders, onAdd }: AddProps): ReactNode {
  const foldersId = useId();
  const [kind, setKind] = useState<NewGrant["kind"]>("read");
  const [value, setValue] = useState("");
  const [folder, setFolder] = useState(folders[0] ?? "");

  function add(event: SubmitEvent): void {
    event.preventDefault();
    onAdd({ kind, value: value.trim(), folder: folder.trim() }, () => setValue(""));
  }

  return (
    <form onSubmit={add} className="flex flex-wrap items-center gap-2">
      <select
        aria-label={t("permissions.grants.kind")}
        className="input w-28"
        value={kind}
        onChange={({ target }) => setKind(KINDS[target.selectedIndex] ?? kind)}
      >
        {KINDS.map((option) => (
          <option key={option} value={option}>
            {t(`permissions.grants.kinds.${option}`)}
          </option>
        ))}
      </select>
      <input
        required
        aria-label={t("permissions.grants.value")}
        placeholder={EXAMPLES[kind]}
        spellCheck={false}
        autoCapitalize="off"
        className="input w-32 grow font-mono"
        value={value}
        onChange={({ target }) => setValue(target.value)}
      />
      <input
        required
        aria-label={t("permissions.grants.folder")}
        placeholder={t("permissions.grants.folder")}
        list={foldersId}
        spellCheck={false}
        autoCapitalize="off"
        className="input w-40 grow font-mono"
        value={folder}
        onChange={({ target }) => setFolder(target.value)}
      />
      <datalist id={foldersId}>
        {folders.map((recent) => (
          <option key={recent} value={recent} />
        ))}
      </datalist>
      <Button type="submit">
        <Plus />
        {t("permissions.grants.add")}
      </Button>
    </form>
  );
}
