import { type ReactNode, useCallback, useState } from "react";
import type { Status } from "../../protocol/api.ts";
import type { Memory } from "../../protocol/memory.ts";
import { Button } from "../controls/button.tsx";
import { Field } from "../controls/fields.tsx";
import { Form, FormFailure } from "../controls/form.tsx";
import { FailureNotice, Notice } from "../controls/notice.tsx";
import { call } from "../state/connection/api.ts";
import { useKept } from "../state/kept.ts";
import { useAction, useLoaded } from "../state/requests.ts";
import { shortPath } from "../state/short-path.ts";
import { t } from "../text/translate.ts";
import { useWords } from "../text/words.ts";
import { FolderPicker } from "../views/folder-picker.tsx";
import { useFolderScope } from "./folder-scope.tsx";

export function MemorySettings({ status }: { status: Status }): ReactNode {
  const { folder, recent, onChange } = useFolderScope(status);
  const { value = [], failure } = useLoaded(useCallback(() => call("listMemory", { query: { folder } }), [folder]));
  const [user, project] = value;

  return (
    <div className="space-y-8">
      <FailureNotice failure={failure} />
      {user && <MemoryForm key={user.text} loaded={user} />}
      <div className="space-y-3">
        <div className="flex items-center gap-2 text-muted text-sm">
          <span className="shrink-0">{t("memory.folder")}</span>
          <FolderPicker value={folder} recent={recent} onChange={onChange} />
        </div>
        {project && folder && !failure && <MemoryForm key={project.path + project.text} loaded={project} />}
      </div>
    </div>
  );
}

function MemoryForm({ loaded }: { loaded: Memory }): ReactNode {
  const word = useWords();
  const [saved, setSaved] = useState(loaded);
  const [text = saved.text, setText] = useKept<string>(`memory.${saved.path}.${saved.text}`);
  const action = useAction();
  const { target, folder, path, maxChars, problem } = saved;

  function save(): void {
    void action.run(async () => {
      const memory = await call("saveMemory", { body: { target, folder, text, base: saved.text } });
      setSaved(memory);
      setText(undefined);
    });
  }

  return (
    <Form failure={action.failure} mainField="text" onSubmit={save} className="space-y-2">
      <Field name="text" label={t(`memory.${target}`)} hint={t(`memory.hint.${target}`)}>
        {(control) => (
          <textarea
            {...control}
            rows={7}
            placeholder={t("memory.empty")}
            className="input h-auto w-full py-2"
            value={text}
            onChange={(event) => setText(event.target.value)}
          />
        )}
      </Field>
      {problem && <Notice level="warning">{word(saved, "problem")}</Notice>}
      <FormFailure />
      <div className="flex items-center gap-3 text-faint text-xs">
        <span title={path} className="min-w-0 flex-1 truncate">
          {shortPath(path)}
        </span>
        <span className={text.length > maxChars ? "text-danger" : ""}>
          {t("memory.size", { used: text.length, most: maxChars })}
        </span>
        <Button type="submit" disabled={action.busy || text === saved.text}>
          {t("common.save")}
        </Button>
      </div>
    </Form>
  );
}
