import { Menu } from "@base-ui/react/menu";
import { AtSign, FolderPlus, Paperclip, Plus, SquareSlash, SquareTerminal } from "lucide-react";
import { type ChangeEvent, memo, type ReactNode, type RefObject, useRef, useState } from "react";
import { Button, IconButton } from "../controls/button.tsx";
import { MenuPopup } from "../controls/menu-popup.tsx";
import { Modal } from "../controls/modal.tsx";
import { useHost } from "../state/host.ts";
import { changeUnsent, readUnsent } from "../state/unsent.ts";
import { t } from "../text/translate.ts";
import { FolderBrowser } from "../views/folder-picker.tsx";
import { attachFiles } from "./uploads.ts";

interface AttachMenuProps {
  place: string;
  /** Commands begin a message, so they are offered only for an empty one. */
  empty: boolean;
  field: RefObject<HTMLTextAreaElement | null>;
}

export const AttachMenu = memo(function AttachMenu({ place, empty, field }: AttachMenuProps): ReactNode {
  const chooser = useRef<HTMLInputElement>(null);
  const [browsing, setBrowsing] = useState(false);
  const recent = useHost(({ status }) => status?.recentFolders);

  function upload({ target }: ChangeEvent<HTMLInputElement>): void {
    void attachFiles(place, [...(target.files ?? [])]);
    // Otherwise the same file could not be picked twice running.
    target.value = "";
  }

  function attachFolder(folder: string): void {
    changeUnsent(place, { folders: [...new Set([...readUnsent(place).folders, folder])] });
    setBrowsing(false);
  }

  function type(sign: string): void {
    const { text } = readUnsent(place);
    changeUnsent(place, { text: /\S$/.test(text) ? `${text} ${sign}` : text + sign });
  }

  return (
    <>
      <input ref={chooser} type="file" multiple hidden data-testid="file-upload-input" onChange={upload} />
      <Menu.Root>
        <Menu.Trigger render={<IconButton label={t("composer.attach.label")} />}>
          <Plus />
        </Menu.Trigger>
        <MenuPopup finalFocus={browsing ? false : field}>
          <Item icon={<Paperclip />} hint={t("composer.attach.filesHint")} onClick={() => chooser.current?.click()}>
            {t("composer.attach.files")}
          </Item>
          <Item icon={<FolderPlus />} hint={t("composer.attach.folderHint")} onClick={() => setBrowsing(true)}>
            {t("composer.attach.folder")}
          </Item>
          <Menu.Separator className="my-1 border-t" />
          <Item icon={<AtSign />} onClick={() => type("@")}>
            {t("composer.attach.mention")}
          </Item>
          <Item icon={<SquareSlash />} disabled={!empty} onClick={() => type("/")}>
            {t("composer.attach.commands")}
          </Item>
          <Item icon={<SquareTerminal />} disabled={!empty} onClick={() => type("!")}>
            {t("composer.attach.shell")}
          </Item>
        </MenuPopup>
      </Menu.Root>

      {browsing && (
        <Modal
          title={t("composer.attach.folder")}
          description={t("composer.attach.folderHint")}
          onClose={() => setBrowsing(false)}
        >
          <FolderBrowser recent={recent ?? []} onChange={attachFolder}>
            <Button onClick={() => setBrowsing(false)}>{t("common.cancel")}</Button>
          </FolderBrowser>
        </Modal>
      )}
    </>
  );
});

interface ItemProps {
  icon: ReactNode;
  hint?: string;
  disabled?: boolean;
  onClick(): void;
  children: string;
}

function Item({ icon, hint, children, ...rest }: ItemProps): ReactNode {
  return (
    <Menu.Item className="option gap-3 data-disabled:opacity-40" {...rest}>
      {icon}
      <span>
        {children}
        {hint && <span className="block text-muted text-xs">{hint}</span>}
      </span>
    </Menu.Item>
  );
}
