import { Folder, MessageSquare, Plus } from "lucide-react";
import { type ReactNode, useId, useState } from "react";
import type { NewGrant, StoredGrant } from "../../protocol/permission.ts";
import { Button } from "../controls/button.tsx";
import { useFieldError } from "../controls/fields.tsx";
import { Form, FormFailure } from "../controls/form.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { call } from "../state/connection/api.ts";
import { useKept } from "../state/kept.ts";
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
      <AddGrant folders={folders} onAdded={() => setRevision((count) => count + 1)} />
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

function AddGrant({ folders, onAdded }: { folders: string[]; onAdded(): void }): ReactNode {
  const [typed = { kind: "read", value: "", folder: folders[0] ?? "" }, setTyped] = useKept<TypedGrant>("grant");
  const action = useAction();

  async function add(): Promise<void> {
    await call("addGrant", { body: { ...typed, value: typed.value.trim(), folder: typed.folder.trim() } });
    setTyped({ ...typed, value: "" });
    onAdded();
  }

  return (
    <Form failure={action.failure} onSubmit={() => action.run(add)} className="space-y-2">
      <GrantFields typed={typed} folders={folders} set={(part) => setTyped({ ...typed, ...part })} />
      <FormFailure />
    </Form>
  );
}

type TypedGrant = Required<Pick<NewGrant, "kind" | "value" | "folder">>;

interface FieldsProps {
  typed: TypedGrant;
  folders: string[];
  set(part: Partial<TypedGrant>): void;
}

function GrantFields({ typed: { kind, value, folder }, folders, set }: FieldsProps): ReactNode {
  const foldersId = useId();
  const [valueControl, valueError] = useFieldError("value");
  const [folderControl, folderError] = useFieldError("folder");

  return (
    <div className="flex flex-wrap items-center gap-2">
      <select
        aria-label={t("permissions.grants.kind")}
        className="input w-28"
        value={kind}
        onChange={({ target }) => set({ kind: KINDS[target.selectedIndex] })}
      >
        {KINDS.map((option) => (
          <option key={option} value={option}>
            {t(`permissions.grants.kinds.${option}`)}
          </option>
        ))}
      </select>
      <input
        required
        {...valueControl}
        aria-label={t("permissions.grants.value")}
        placeholder={EXAMPLES[kind]}
        spellCheck={false}
        autoCapitalize="off"
        className="input w-32 grow font-mono"
        value={value}
        onChange={({ target }) => set({ value: target.value })}
      />
      <input
        required
        {...folderControl}
        aria-label={t("permissions.grants.folder")}
        placeholder={t("permissions.grants.folder")}
        list={foldersId}
        spellCheck={false}
        autoCapitalize="off"
        className="input w-40 grow font-mono"
        value={folder}
        onChange={({ target }) => set({ folder: target.value })}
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
      {valueError}
      {folderError}
    </div>
  );
}
