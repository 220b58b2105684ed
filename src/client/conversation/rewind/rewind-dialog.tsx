import { type ReactNode, useEffect, useState } from "react";
import type { FileResult, RewindGoal, RewindPreview, RewindWhat } from "../../../protocol/changes.ts";
import type { ConversationId } from "../../../protocol/ids.ts";
import { Button, Spinner } from "../../controls/button.tsx";
import { Checkbox, Segments } from "../../controls/fields.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { Loading } from "../../controls/placeholders.tsx";
import { UncoveredNotice } from "../../panel/changes/uncovered.tsx";
import { call } from "../../state/connection/api.ts";
import { uncoverConversation } from "../../state/panel.ts";
import { useAction } from "../../state/requests.ts";
import { aimRewind, filesSentIn, useRewinding } from "../../state/rewind.ts";
import { offerUnsent } from "../../state/unsent.ts";
import { t } from "../../text/translate.ts";
import { type FileChoice, hasSurprises, isChosen, RewindPlan } from "./rewind-plan.tsx";
import { usePreview } from "./use-preview.ts";

const PARTS: RewindWhat[] = ["both", "files", "conversation"];

export function RewindDialog({ conversationId }: { conversationId: ConversationId }): ReactNode {
  const goal = useRewinding((rewinding) => rewinding.goal);
  useEffect(() => () => useRewinding.setState({}, true), []);

  return goal && <Steps conversationId={conversationId} goal={goal} />;
}

interface GoalProps {
  conversationId: ConversationId;
  goal: RewindGoal;
}

function Steps({ conversationId, goal }: GoalProps): ReactNode {
  const [partial, setPartial] = useState<FileResult>();
  const [refusals, setRefusals] = useState(0);
  const action = useAction();
  const undoing = "undo" in goal;

  async function rewind({ fingerprint, asOf, turns, text }: RewindPreview, choice: FileChoice): Promise<void> {
    const files = undoing ? [] : filesSentIn(goal.turn);
    try {
      const result = await call("rewind", { params: { conversationId }, body: { goal, fingerprint, asOf, ...choice } });
      useRewinding.setState({ result });
      if (turns > 0 && result.failed.length === 0) offerUnsent(conversationId, text, { files });

      // The strip under the conversation says what was done, and offers to undo it.
      uncoverConversation();
      if (hasSurprises(result, choice)) setPartial(result);
      else close();
    } catch (error) {
      // The files may have changed since the preview, so the next try needs a new one.
      setRefusals(refusals + 1);
      throw error;
    }
  }

  if (partial) {
    return (
      <Modal
        title={t(partial.failed.length > 0 ? "rewind.failed" : "rewind.partial")}
        description={t("rewind.restored", { count: partial.restored.length })}
        onClose={close}
      >
        {partial.failed.length > 0 && <p className="text-sm">{t("rewind.failedText")}</p>}
        <UncoveredNotice title={t("rewind.left")} items={partial.left} />
        <Button className="self-end" onClick={close}>
          {t("common.close")}
        </Button>
      </Modal>
    );
  }

  return (
    <Modal
      title={undoing ? t("rewind.undoTitle") : t(goal.only ? "rewind.only.title" : "rewind.title", { turn: goal.turn })}
      description={t(undoing ? "rewind.undoText" : goal.only ? "rewind.only.text" : "rewind.text")}
      onClose={() => action.busy || close()}
    >
      {!undoing && !goal.only && (
        <Segments<RewindWhat>
          label={t("rewind.whatLabel")}
          value={goal.what}
          options={PARTS.map((value) => ({ value, label: t(`rewind.what.${value}`) }))}
          onChange={(what) => action.busy || aimRewind({ ...goal, what })}
        />
      )}
      {action.failure?.code === "CONFLICT" ? (
        <FailureNotice level="warning" failure={action.failure} hint={t("rewind.stale")} />
      ) : (
        <FailureNotice failure={action.failure} />
      )}
      <Choice
        key={JSON.stringify(goal)}
        refusals={refusals}
        conversationId={conversationId}
        goal={goal}
        busy={action.busy}
        onConfirm={(preview, choice) => action.run(() => rewind(preview, choice))}
      />
    </Modal>
  );
}

interface ChoiceProps extends GoalProps {
  refusals: number;
  busy: boolean;
  onConfirm(preview: RewindPreview, choice: FileChoice): void;
}

/** Key it by the goal, so that what is confirmed is always what was shown. */
function Choice({ conversationId, goal, refusals, busy, onConfirm }: ChoiceProps): ReactNode {
  const { preview, failure, choice, setChoice } = usePreview(conversationId, goal, refusals, busy);

  const undoing = "undo" in goal;
  const hasWork = undoing || preview?.turns || preview?.files.some((file) => isChosen(file, choice));

  return (
    <>
      <FailureNotice failure={failure} />
      {!preview && !failure && <Loading />}
      {preview && <RewindPlan goal={goal} preview={preview} choice={choice} onChoose={setChoice} />}
      {undoing && (preview?.laterTurns || goal.what === "files") && (
        <Checkbox
          label={t("rewind.onlyFiles")}
          checked={goal.what === "files"}
          onChange={(checked) => busy || aimRewind({ ...goal, what: checked ? "files" : undefined })}
        />
      )}

      <div className="dialog-buttons">
        {busy && <Spinner />}
        <Button disabled={busy} onClick={close}>
          {t("common.cancel")}
        </Button>
        <Button
          tone={choice.overwrite.length > 0 ? "danger" : "primary"}
          disabled={busy || !preview || !hasWork}
          onClick={() => preview && onConfirm(preview, choice)}
        >
          {t(undoing ? "rewind.undoConfirm" : "rewind.confirm")}
        </Button>
      </div>
    </>
  );
}

function close(): void {
  aimRewind(undefined);
}
