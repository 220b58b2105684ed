import type { ReactNode } from "react";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading, Placeholder } from "../../controls/placeholders.tsx";
import { t } from "../../text/translate.ts";
import { Page } from "../../views/page.tsx";
import { InboxList } from "./inbox-list.tsx";
import { useInbox } from "./state.ts";

export function InboxPage(): ReactNode {
  const { value: items, failure } = useInbox();

  return (
    <Page title={t("inbox.title")}>
      {!items && !failure && <Loading />}
      {items?.length === 0 && <Placeholder title={t("inbox.empty")} text={t("inbox.emptyText")} />}
      {(failure || Boolean(items?.length)) && (
        <div className="min-h-0 flex-1 overflow-y-auto">
          <div className="column max-w-184 space-y-4 py-5">
            <FailureNotice failure={failure} />
            {items && <InboxList items={items} />}
          </div>
        </div>
      )}
    </Page>
  );
}
