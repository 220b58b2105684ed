import { type ReactNode, useState } from "react";
import { readPermission, useNotifications } from "../away/notifications/permission.ts";
import { Checkbox } from "../controls/fields.tsx";
import { t } from "../text/translate.ts";

/** The one place that asks the browser for permission. */
export function NotificationSetting(): ReactNode {
  const wanted = useNotifications((state) => state.wanted);
  const [permission, setPermission] = useState(readPermission);

  async function change(checked: boolean): Promise<void> {
    useNotifications.setState({ wanted: checked });
    if (checked && permission === "default") await Notification.requestPermission();
    setPermission(readPermission());
  }

  return (
    <div className="space-y-1.5">
      <Checkbox label={t("notifications.setting")} checked={wanted && permission === "granted"} onChange={change} />
      {(permission === "denied" || permission === "unavailable") && (
        <p className="text-muted text-sm">{t(`notifications.${permission}`)}</p>
      )}
    </div>
  );
}
