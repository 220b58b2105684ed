import { type ReactNode, useCallback } from "react";
import type { Status } from "../../../protocol/api.ts";
import type { ModelDefaults } from "../../../protocol/models.ts";
import { findModel, ModelPicker } from "../../composer/model-picker.tsx";
import { Button } from "../../controls/button.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useLoaded } from "../../state/requests.ts";
import { usePreferences } from "../../state/stored.ts";
import { t } from "../../text/translate.ts";
import { useChange } from "../confirming.tsx";
import { Heading } from "../parts.tsx";
import { OrderedList } from "./ordered-list.tsx";

const MOST_FALLBACKS = 10;

export function Defaults({ status }: { status: Status }): ReactNode {
  // biome-ignore lint/correctness/useExhaustiveDependencies: a change to a route can change the defaults too
  const { value, failure } = useLoaded(useCallback(() => call("getModelDefaults"), [status]));
  const change = useChange();
  if (!value) return <FailureNotice failure={failure} />;

  const { routes } = status;
  const { defaultModel, fallbackModels } = value;
  const automatic = status.defaultModel ? t("routes.defaults.automatic", { name: status.defaultModel }) : undefined;

  function save(body: Partial<ModelDefaults>): void {
    void change.run(async () => {
      await call("saveModelDefaults", { body: { ...body, base: value } });
      // The home page would otherwise go on offering the model that was last picked there.
      if ("defaultModel" in body) usePreferences.setState({ model: undefined });
    });
  }

  function describe(ref: string): ReactNode {
    return (
      <>
        {ref} {!findModel(routes, ref) && <span className="text-danger text-xs">{t("routes.unusable")}</span>}
      </>
    );
  }

  return (
    <div className="space-y-4 rounded-xl border bg-surface p-4">
      <div className="flex flex-wrap items-center justify-between gap-3">
        <Heading title={t("routes.defaults.title")} hint={t("routes.defaults.hint")} />
        <div className="flex min-w-0 gap-1">
          <ModelPicker
            label={t("routes.defaults.title")}
            routes={routes}
            value={defaultModel ?? ""}
            fallbackName={defaultModel ? t("uses.missing", { name: defaultModel }) : automatic}
            onChange={(ref) => save({ defaultModel: ref })}
          />
          {defaultModel && (
            <Button tone="quiet" shape="chip" onClick={() => save({ defaultModel: null })}>
              {t("routes.defaults.reset")}
            </Button>
          )}
        </div>
      </div>
      <div className="space-y-3 border-t pt-4">
        <Heading title={t("routes.defaults.fallbacks")} hint={t("routes.defaults.fallbacksHint")} />
        <OrderedList
          label={t("routes.defaults.fallbacks")}
          items={fallbackModels.map((ref) => ({ id: ref, content: describe(ref) }))}
          onOrder={(refs) => save({ fallbackModels: refs })}
          onRemove={(ref) => save({ fallbackModels: fallbackModels.filter((other) => other !== ref) })}
        />
        {fallbackModels.length < MOST_FALLBACKS && (
          <ModelPicker
            label={t("routes.defaults.fallbacks")}
            routes={routes}
            value=""
            fallbackName={t("routes.defaults.addFallback")}
            onChange={(ref) => save({ fallbackModels: [...fallbackModels, ref] })}
          />
        )}
      </div>
      <FailureNotice failure={change.failure} />
    </div>
  );
}
