import { X } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";
import type { Status } from "../../protocol/api.ts";
import type { General } from "../../protocol/config.ts";
import { ModelPicker } from "../composer/model-picker.tsx";
import { IconButton } from "../controls/button.tsx";
import { Checkbox } from "../controls/fields.tsx";
import { Form, More, NumberField, SaveRow, TextField } from "../controls/form.tsx";
import { FailureNotice, Notice } from "../controls/notice.tsx";
import { Loading } from "../controls/placeholders.tsx";
import { call } from "../state/connection/api.ts";
import { useEdit, useStored } from "../state/edits.ts";
import { refreshStatus } from "../state/host.ts";
import { t } from "../text/translate.ts";
import { Group } from "./parts.tsx";

const SIZES = ["maxTotalMegabytes", "maxFileMegabytes"] as const;

const load = (): Promise<General> => call("getGeneral");

export function GeneralSettings({ status }: { status: Status }): ReactNode {
  const { value, failure, refresh } = useStored(load);
  if (!value) return failure ? <FailureNotice failure={failure} /> : <Loading />;
  return <GeneralForm stored={value} refresh={refresh} status={status} />;
}

function GeneralForm({
  stored,
  refresh,
  status,
}: {
  stored: General;
  refresh(): Promise<void>;
  status: Status;
}): ReactNode {
  const edit = useEdit("general", stored, {
    save: (draft, base) => call("saveGeneral", { body: { ...draft, base } }).then(refreshStatus),
    refresh,
  });
  const { draft, change } = edit;
  const { titles, resume, checkpoints, toolExecution, traces } = draft;

  return (
    <Form failure={edit.failure} onSubmit={edit.save} className="space-y-4">
      <Group title={t("general.checkpoints.title")} text={t("general.checkpoints.text")}>
        <Checkbox
          label={t("general.checkpoints.enabled")}
          checked={checkpoints.enabled}
          onChange={(enabled) => change({ checkpoints: { ...checkpoints, enabled } })}
        />
        {!checkpoints.enabled && <Notice level="warning">{t("general.checkpoints.off")}</Notice>}
        <div className="flex gap-4 max-sm:flex-col">
          {SIZES.map((key) => (
            <NumberField
              key={key}
              required
              name={`checkpoints.${key}`}
              label={t(`general.checkpoints.${key}`)}
              hint={t(`general.checkpoints.${key}Hint`)}
              value={checkpoints[key]}
              onChange={(size) => change({ checkpoints: { ...checkpoints, [key]: size } })}
            />
          ))}
        </div>
      </Group>

      <Group title={t("general.resume.title")} text={t("general.resume.text")}>
        <Checkbox
          label={t("general.resume.afterCrash")}
          checked={resume.afterCrash}
          onChange={(afterCrash) => change({ resume: { ...resume, afterCrash } })}
        />
        <NumberField
          required
          name="resume.outageHours"
          label={t("general.resume.outageHours")}
          hint={t("general.resume.outageHint")}
          value={resume.outageHours}
          onChange={(hours) => change({ resume: { ...resume, outageHours: hours as number } })}
        />
      </Group>

      <Group title={t("general.titles.title")} text={t("general.titles.text")}>
        <Checkbox
          label={t("general.titles.enabled")}
          checked={titles.enabled}
          onChange={(enabled) => change({ titles: { ...titles, enabled } })}
        />
        {titles.enabled && (
          <div className="flex flex-wrap items-center gap-1">
            <span className="mr-2 font-medium text-sm">{t("general.titles.model")}</span>
            <ModelPicker
              routes={status.routes}
              label={t("general.titles.model")}
              value={titles.model ?? ""}
              fallbackName={titles.model ? t("uses.missing", { name: titles.model }) : t("general.titles.own")}
              onChange={(model) => change({ titles: { ...titles, model } })}
            />
            {titles.model && (
              <IconButton label={t("general.titles.own")} onClick={() => change({ titles: { enabled: true } })}>
                <X />
              </IconButton>
            )}
          </div>
        )}
      </Group>

      <More title={t("general.advanced.title")}>
        <Checkbox
          label={t("general.advanced.parallel")}
          checked={toolExecution === "parallel"}
          onChange={(on) => change({ toolExecution: on ? "parallel" : "sequential" })}
        />
        <TextField
          name="traces.otlp.endpoint"
          label={t("general.advanced.traces")}
          hint={t("general.advanced.tracesHint")}
          inputMode="url"
          value={traces.otlp?.endpoint ?? ""}
          onChange={(typed) =>
            change({ traces: typed.trim() ? { otlp: { ...edit.base.traces.otlp, endpoint: typed.trim() } } : {} })
          }
        />
      </More>
      <Link href="/usage" className="block w-fit text-accent text-sm hover:underline pointer-coarse:py-2">
        {t("general.budgets")}
      </Link>
      <SaveRow edit={edit} />
    </Form>
  );
}
