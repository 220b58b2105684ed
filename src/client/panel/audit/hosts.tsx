import { Globe } from "lucide-react";
import { type ReactNode, useCallback } from "react";
import type { Contact } from "../../../protocol/hosts.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useFollowed } from "../../state/followed.ts";
import { useLoaded } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { formatSize } from "../../views/previews/content.ts";

/** The hosts that a conversation has reached, or was refused. */
export function Hosts({ conversationId }: { conversationId: ConversationId }): ReactNode {
  const { value: contacts, failure } = useLoaded(
    useCallback(() => call("listHosts", { params: { conversationId } }), [conversationId]),
    useFollowed(({ hostsRevision }) => hostsRevision),
  );
  if (!contacts?.length) return <FailureNotice failure={failure} />;
  return <HostList contacts={contacts} className="border-b pb-2" />;
}

export function HostList({ contacts, className }: { contacts: Contact[]; className?: string }): ReactNode {
  return (
    <section aria-label={t("panel.hosts.title")} className={className}>
      <h3 className="flex min-h-7.5 items-center gap-2 font-medium text-muted text-sm">
        <Globe className="text-faint" />
        {t("panel.hosts.title")}
      </h3>
      {contacts.map((contact) => (
        <p key={contact.host} className="flex flex-wrap items-baseline justify-between gap-x-3 py-0.5 pl-6">
          <span className="font-mono text-code wrap-anywhere">
            <Visible text={contact.host} />
          </span>
          <span className="text-faint text-xs">{describe(contact)}</span>
        </p>
      ))}
    </section>
  );
}

function describe({ connections, refused, sentBytes, receivedBytes }: Contact): string {
  const sizes = { sent: formatSize(sentBytes), received: formatSize(receivedBytes) };
  const facts = [
    connections && t("panel.hosts.traffic", sizes),
    refused && t("panel.hosts.refused", { count: refused }),
  ];
  return facts.filter(Boolean).join(" · ");
}
