import { type ReactNode, useEffect, useMemo, useState } from "react";
import type { FileResult } from "../../../protocol/changes.ts";
import { Button } from "../../controls/button.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { UncoveredNotice } from "../../panel/changes/uncovered.tsx";
import { call } from "../../state/connection/api.ts";
import { keep } from "../../state/kept.ts";
import { useAction } from "../../state/requests.ts";
import { putBack } from "../../state/unsent.ts";
import { t } from "../../text/translate.ts";
import { hasSurprises, RewindPlan } from "../rewind/rewind-plan.tsx";
import { usePreview } from "../rewind/use-preview.ts";
import { sendInPlace } from "./resend.ts";
import { type Resend, rewriteKey, useBranching } from "./state.ts";

export function ResendDialog(): ReactNode {
  const asking = useBranching((branching) => branching.asking);
  useEffect(() => () => useBranching.setState({}, true), []);

  return asking && <FileQuestion order={asking} turn={asking.turn} />;
}

function FileQuestion({ order, turn }: { order: Resend; turn: number }): ReactNode {
  const { conversationId } = order.message;
  const [failed, setFailed] = useState<FileResult>();
  const [rewound, setRewound] = useState<FileResult>();
  const [refusals, setRefusals] = useState(0);
  const action = useAction();
  const goal = useMemo(() => ({ turn, what: "both" as const }), [turn]);
  const isPaused = action.busy || rewound !== undefined;
  const { preview, failure, choice, setChoice } = usePreview(conversationId, goal, refusals, isPaused);

  // Keeping the files is a rewind too, of the conversation alone: the agent is then told that they hold changes.
  async function rewindAndSend(what: "both" | "conversation"): Promise<void> {
    const body = { goal: { turn, what }, fingerprint: preview?.fingerprint ?? "", asOf: preview?.asOf, ...choice };
    const result = await call("rewind", { params: { conversationId }, body }).catch((error) => {
      setRefusals(refusals + 1);
      throw error;
    });

    // The conversation has not moved then, so the question stands.
    if (result.failed.length > 0) {
      setFailed(result);
      setRefusals(refusals + 1);
      return;
    }

    setRewound(result);
    if (!hasSurprises(result, choice)) await sendInPlace(order);
  }

  function close(): void {
    if (action.busy) return;

    // The message has left the conversation by then, and its editor with it.
    if (rewound) {
      const files = (order.message.content.attachedFiles ?? []).map((path) => ({ path, borrowed: true }));
      putBack(conversationId, [{ id: order.id, text: order.text, files, folders: [] }]);
      keep(rewriteKey(order.message), undefined);
    }
    useBranching.setState({}, true);
  }

  return (
    <Modal title={t("conversation.resend.title")} description={t("conversation.resend.text")} onClose={close}>
      <FailureNotice failure={action.failure ?? (rewound ? undefined : failure)} />
      {rewound && <UncoveredNotice title={t("rewind.left")} items={rewound.left} />}
      {!rewound && failed && <UncoveredNotice title={t("rewind.failed")} items={failed.left} />}
      {!rewound && !preview && !failure && <Loading />}
      {!rewound && preview && <RewindPlan goal={goal} preview={preview} choice={choice} onChoose={setChoice} />}

      <fieldset disabled={action.busy} className="dialog-buttons">
        <Button tone="quiet" onClick={close}>
          {t("common.cancel")}
        </Button>
        {rewound ? (
          <Button tone="primary" onClick={() => action.run(() => sendInPlace(order))}>
            {t("conversation.resend.send")}
          </Button>
        ) : (
          <>
            <Button onClick={() => action.run(() => rewindAndSend("conversation"))}>
              {t("conversation.resend.keep")}
            </Button>
            <Button
              tone={choice.overwrite.length > 0 ? "danger" : "primary"}
              disabled={!preview}
              onClick={() => action.run(() => rewindAndSend("both"))}
            >
              {t("conversation.resend.rewind")}
            </Button>
          </>
        )}
      </fieldset>
    </Modal>
  );
}
