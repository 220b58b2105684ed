import { type ReactNode, useCallback, useEffect, useReducer } from "react";
import type { Status } from "../../../protocol/api.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { call } from "../../state/connection/api.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { FolderScope, useFolderScope } from "../folder-scope.tsx";
import { AddServer } from "./add-server.tsx";
import { ServerCard } from "./server-card.tsx";

const REFRESH_MS = 1000;

export function McpSettings({ status }: { status: Status }): ReactNode {
  const scope = useFolderScope(status);
  const workspace = scope.folder;
  const load = useCallback(() => call("listMcpServers", { query: { workspace } }), [workspace]);
  const [revision, refresh] = useReducer((count: number) => count + 1, 0);
  const loaded = useLoaded(load, revision);
  const { value: servers, failure } = loaded;

  // biome-ignore lint/correctness/useExhaustiveDependencies: each answer starts the wait for the next
  useEffect(() => {
    const timer = setTimeout(refresh, REFRESH_MS);
    return () => clearTimeout(timer);
  }, [loaded]);

  return (
    <>
      <FolderScope {...scope} />
      <FailureNotice failure={failure} />
      {!servers && !failure && <Loading />}
      {servers && (
        <ul className="divide-y rounded-xl border bg-surface">
          {servers.map((server) => (
            <ServerCard key={`${server.workspace} ${server.name}`} server={server} onChange={refresh} />
          ))}
          {servers.length === 0 && <li className="px-4 py-3 text-faint text-sm">{t("mcp.none")}</li>}
        </ul>
      )}
      <AddServer onAdded={refresh} />
    </>
  );
}
