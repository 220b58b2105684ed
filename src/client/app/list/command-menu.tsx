import { Menu } from "@base-ui/react/menu";
import { Ellipsis } from "lucide-react";
import type { ReactNode } from "react";
import { IconButton } from "../../controls/button.tsx";
import { MenuPopup } from "../../controls/menu-popup.tsx";
import type { Command } from "./actions.ts";

interface MenuProps {
  label: string;
  className?: string;
  commands: Command[];
}

export function CommandMenu({ label, className, commands }: MenuProps): ReactNode {
  return (
    <Menu.Root>
      <Menu.Trigger render={<IconButton label={label} />} className={className}>
        <Ellipsis />
      </Menu.Trigger>
      <MenuPopup className="min-w-44">
        {commands.map(({ label, Icon, danger, run }) => (
          <Menu.Item key={label} className={`option ${danger ? "text-danger" : ""}`} onClick={run}>
            <Icon className={danger ? "" : "text-muted"} />
            {label}
          </Menu.Item>
        ))}
      </MenuPopup>
    </Menu.Root>
  );
}
