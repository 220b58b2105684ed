import { type ReactNode, useState } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { ChannelInfo, ChannelTest, Pairing } from "../../../protocol/channels.ts";
import { Button } from "../../controls/button.tsx";
import { CopyButton } from "../../controls/copy-button.tsx";
import { FailureNotice, Notice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useHost } from "../../state/host.ts";
import { isKept } from "../../state/kept.ts";
import { useAction, useLoaded } from "../../state/requests.ts";
import { shortPath } from "../../state/short-path.ts";
import { formatMoment, formatTime } from "../../text/format.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { Confirmation, removing } from "../confirming.tsx";
import { ChannelForm, draftKey, isChat } from "./channel-form.tsx";

const STATE_COLOURS = { ready: "text-muted", unpaired: "text-warning", failing: "text-danger" };

const load = (): Promise<ChannelInfo[]> => call("listChannels");

export function ChannelSettings({ status }: { status: Status }): ReactNode {
  const revision = useHost(({ revisions }) => revisions.channels);
  const { value: channels, failure } = useLoaded(load, revision);

  return (
    <>
      <FailureNotice failure={failure} />
      <ul className="divide-y rounded-xl border bg-surface empty:hidden">
        {channels?.map((channel) => (
          <ChannelRow key={channel.name} channel={channel} folders={status.recentFolders} />
        ))}
        {channels?.length === 0 && <li className="px-4 py-3 text-faint text-sm">{t("channels.none")}</li>}
      </ul>
      <ChannelForm folders={status.recentFolders} />
    </>
  );
}

function ChannelRow({ channel, folders }: { channel: ChannelInfo; folders: string[] }): ReactNode {
  const word = useWords();
  const { name, type, url, workspace, state, pairedWith, isPairing, problem, waiting, lastSentAt } = channel;
  const [pairing, setPairing] = useState<Pairing>();
  const [tested, setTested] = useState<ChannelTest>();
  const [isRemoving, setRemoving] = useState(false);
  const [isEditing, setEditing] = useState(isKept(draftKey(channel)));
  const action = useAction();
  const params = { channel: name };

  function test(): Promise<void> {
    setTested(undefined);
    return action.run(() => call("testChannel", { params }).then(setTested));
  }

  const facts = [
    t(`channels.types.${type}.name`),
    type === "webhook" && url,
    pairedWith && t("channels.pairedWith", { name: pairedWith }),
    workspace && shortPath(workspace),
    waiting > 0 && t("channels.waiting", { count: waiting }),
    lastSentAt && t("channels.lastSent", { time: formatMoment(lastSentAt) }),
  ];

  return (
    <li aria-label={name} className="space-y-2 px-4 py-3 text-sm">
      <div className="flex flex-wrap items-center gap-2">
        <div className="min-w-0 flex-1 basis-full wrap-anywhere sm:basis-60">
          <p className="font-medium">
            {name}{" "}
            <span className={`ml-1 font-normal text-xs ${STATE_COLOURS[state]}`}>{t(`channels.states.${state}`)}</span>
          </p>
          <p className="text-faint text-xs">
            <Visible text={facts.filter(Boolean).join(" · ")} />
          </p>
        </div>
        {isChat(type) && (
          <Button
            tone={pairedWith ? "quiet" : "primary"}
            onClick={() => action.run(() => call("pairChannel", { params }).then(setPairing))}
          >
            {t(pairedWith ? "channels.pairAgain" : "channels.pair")}
          </Button>
        )}
        <Button disabled={action.busy || (isChat(type) && !pairedWith)} onClick={test}>
          {t("channels.test")}
        </Button>
        <Button tone="quiet" aria-expanded={isEditing} onClick={() => setEditing(!isEditing)}>
          {t("channels.edit")}
        </Button>
        <Button tone="quiet" onClick={() => setRemoving(true)}>
          {t("channels.remove")}
        </Button>
      </div>

      {type === "ntfy" && url && <ToCopy lead={t("channels.subscribe")} text={url} />}
      {pairing && isPairing && (
        <ToCopy lead={t("channels.sendCode", { time: formatTime(pairing.expiresAt) })} text={pairing.code} />
      )}
      {problem && (
        <p className="text-danger text-xs wrap-anywhere">
          <Visible text={word(channel, "problem")} />
        </p>
      )}
      {tested && (
        <Notice level="info">{t(tested.answers ? "channels.sentWithAnswers" : "channels.sentNoticesOnly")}</Notice>
      )}
      <FailureNotice failure={action.failure} />
      {isEditing && <ChannelForm folders={folders} edited={channel} onClose={() => setEditing(false)} />}
      {isRemoving && (
        <Confirmation
          {...removing(name, t("channels.removeText"))}
          work={() => call("removeChannel", { params })}
          onClose={() => setRemoving(false)}
        />
      )}
    </li>
  );
}

function ToCopy({ lead, text }: { lead: string; text: string }): ReactNode {
  return (
    <div className="flex items-center gap-2 rounded-lg bg-hover py-2 pr-1 pl-3">
      <div className="min-w-0 flex-1">
        <p className="text-muted text-xs">{lead}</p>
        <code className="font-mono wrap-anywhere">{text}</code>
      </div>
      <CopyButton text={text} />
    </div>
  );
}
