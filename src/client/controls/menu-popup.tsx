import { Menu } from "@base-ui/react/menu";
import type { ReactNode } from "react";

interface PopupProps extends Pick<Menu.Popup.Props, "finalFocus" | "children"> {
  align?: "start" | "end";
  className?: string;
}

export function MenuPopup({ align = "start", className = "", ...rest }: PopupProps): ReactNode {
  return (
    <Menu.Portal>
      <Menu.Positioner align={align} sideOffset={6}>
        <Menu.Popup className={`popup max-h-(--available-height) overflow-y-auto p-1 ${className}`} {...rest} />
      </Menu.Positioner>
    </Menu.Portal>
  );
}
