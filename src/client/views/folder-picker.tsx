import { ChevronDown, CornerLeftUp, Folder, FolderOpen, History } from "lucide-react";
import { type ReactNode, type SubmitEvent, useCallback, useState } from "react";
import { Button } from "../controls/button.tsx";
import { Modal } from "../controls/modal.tsx";
import { FailureNotice } from "../controls/notice.tsx";
import { Loading } from "../controls/placeholders.tsx";
import { call } from "../state/connection/api.ts";
import { useAction, useLoaded } from "../state/requests.ts";
import { shortPath } from "../state/short-path.ts";
import { t } from "../text/translate.ts";
import { useFolderNames } from "./known-folders.ts";

const RECENT_SHOWN = 4;
const HEADING = "truncate pb-1.5 font-medium text-faint text-xs";

interface FolderPickerProps {
  /** Undefined is the choice of a folder of the conversation's own. */
  value: string | undefined;
  recent: string[];
  onChange(folder: string | undefined): void;
}

export function FolderPicker({ value, recent, onChange }: FolderPickerProps): ReactNode {
  const [open, setOpen] = useState(false);
  const nameFolder = useFolderNames(recent);
  const name = value ? shortPath(value) : t("common.newFolder");

  function pick(folder: string | undefined): void {
    onChange(folder);
    setOpen(false);
  }

  return (
    <>
      <Button
        tone="quiet"
        shape="chip"
        aria-label={`${t("home.folder.label")}: ${name}`}
        title={value}
        onClick={() => setOpen(true)}
      >
        <FolderOpen />
        <span className="truncate">{value ? nameFolder(value) : name}</span>
        <ChevronDown className="size-3" />
      </Button>
      {open && (
        <Modal title={t("home.folder.title")} description={t("home.folder.description")} onClose={() => setOpen(false)}>
          <FolderBrowser value={value} recent={recent} onChange={pick}>
            <Button title={t("home.folder.noneHint")} onClick={() => pick(undefined)}>
              {t("common.newFolder")}
            </Button>
          </FolderBrowser>
        </Modal>
      )}
    </>
  );
}

interface FolderBrowserProps {
  value?: string;
  recent: string[];
  onChange(folder: string): void;
  /** The button beside the one that takes the folder. */
  children: ReactNode;
}

export function FolderBrowser({ value, recent, onChange, children }: FolderBrowserProps): ReactNode {
  const [path, setPath] = useState<string>();
  const [typed, setTyped] = useState(value ? shortPath(value) : "");
  const { value: listing, failure } = useLoaded(useCallback(() => call("listFolders", { query: { path } }), [path]));
  const choosing = useAction();
  const nameFolder = useFolderNames(recent);
  const parent = listing?.parent;

  function browse(folder: string): void {
    setPath(folder);
    setTyped(shortPath(folder));
  }

  // Listing the folder proves that it exists, and gives its full path.
  function choose(event: SubmitEvent): void {
    event.preventDefault();
    void choosing.run(async () => onChange((await call("listFolders", { query: { path: typed.trim() } })).path));
  }

  return (
    <form onSubmit={choose} className="flex flex-col gap-4">
      <input
        aria-label={t("home.folder.path")}
        placeholder={t("home.folder.placeholder")}
        className="input font-mono"
        spellCheck={false}
        autoCapitalize="off"
        value={typed}
        onChange={(event) => setTyped(event.target.value)}
      />
      <FailureNotice failure={choosing.failure ?? failure} />

      {recent.length > 0 && (
        <section>
          <h3 className={HEADING}>{t("home.folder.recent")}</h3>
          {recent.slice(0, RECENT_SHOWN).map((folder) => (
            <Entry
              key={folder}
              icon={<History />}
              name={nameFolder(folder)}
              path={shortPath(folder)}
              onClick={() => onChange(folder)}
            />
          ))}
        </section>
      )}

      {!listing && !failure && <Loading />}
      {listing && (
        <section>
          <h3 className={HEADING}>{t("home.folder.inside", { path: shortPath(listing.path) })}</h3>
          <div key={listing.path} className="h-48 overflow-y-auto rounded-lg border p-1">
            {parent && <Entry icon={<CornerLeftUp />} name={t("home.folder.up")} onClick={() => browse(parent)} />}
            {listing.folders.map((folder) => (
              <Entry key={folder.path} icon={<Folder />} name={folder.name} onClick={() => browse(folder.path)} />
            ))}
            {listing.folders.length === 0 && <p className="p-2.5 text-faint text-sm">{t("home.folder.empty")}</p>}
          </div>
        </section>
      )}

      <div className="dialog-buttons justify-between">
        {children}
        <Button type="submit" tone="primary" disabled={!typed.trim() || choosing.busy}>
          {t("home.folder.use")}
        </Button>
      </div>
    </form>
  );
}

interface EntryProps {
  icon: ReactNode;
  name: string;
  path?: string;
  onClick(): void;
}

function Entry({ icon, name, path, onClick }: EntryProps): ReactNode {
  return (
    <button type="button" className="option w-full hover:bg-hover focus-visible:bg-hover" onClick={onClick}>
      <span className="text-faint">{icon}</span>
      <span className="truncate">{name}</span>
      {path && <span className="min-w-0 flex-1 truncate text-right text-faint text-xs">{path}</span>}
    </button>
  );
}
