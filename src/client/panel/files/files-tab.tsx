import { lazy, type ReactNode, Suspense } from "react";
import { Loading } from "../../controls/placeholders.tsx";
import type { TabProps } from "../../state/panel.ts";

const Explorer = lazy(async () => ({ default: (await import("./explorer.tsx")).Explorer }));

export function FilesTab({ conversation }: TabProps): ReactNode {
  return (
    <Suspense fallback={<Loading />}>
      <Explorer key={conversation.id} conversationId={conversation.id} />
    </Suspense>
  );
}
