import { isDeepStrictEqual } from "node:util";
import { Permissions } from "../../protocol/config.ts";
import type { Settings } from "./settings.ts";

export interface PermissionSettings {
  read(): Permissions;
  /** Writes only the keys that differ, so that the person's comments and layout elsewhere stay. */
  save(permissions: Permissions): Permissions;
}

export function permissionSettings(settings: Settings): PermissionSettings {
  function read(): Permissions {
    const { rules, approvals, sandbox } = settings.current();
    return { rules, approvals, sandbox };
  }

  function save(wanted: Permissions): Permissions {
    settings.update((current) =>
      Permissions.keyof()
        .options.filter((key) => !isDeepStrictEqual(current[key], wanted[key]))
        .map((key) => ({ path: [key], value: wanted[key] })),
    );
    return read();
  }

  return { read, save };
}
