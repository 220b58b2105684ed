import { type ReactNode, useState } from "react";
import type { TrustOffer } from "../../../protocol/trust.ts";
import { Button } from "../../controls/button.tsx";
import { Modal } from "../../controls/modal.tsx";
import { FailureNotice } from "../../controls/notice.tsx";
import { call } from "../../state/connection/api.ts";
import { useAction } from "../../state/requests.ts";
import { t } from "../../text/translate.ts";
import { Visible } from "../../text/visible.tsx";
import { useWords } from "../../text/words.ts";
import { noteTrustChange } from "./state.ts";

const LISTS = [
  "changed",
  "servers",
  "extensions",
  "skills",
  "templates",
  "subagents",
  "agentSettings",
  "rules",
  "ignored",
  "problems",
] as const;

/** What it shows changes only together with a refusal that says so, never under the person's hand. */
export function TrustDialog({ first, onClose }: { first: TrustOffer; onClose(): void }): ReactNode {
  const word = useWords();
  const [offer, setOffer] = useState(first);
  const answering = useAction();
  const { folder, fingerprint, servers } = offer;

  const lists = {
    ...offer,
    servers: servers.flatMap((server) => [
      `${server.name}: ${server.command}`,
      ...server.details.map((_, index) => `↳ ${word(server, "details", index)}`),
    ]),
    changed: offer.changed.map((_, index) => word(offer, "changed", index)),
    problems: offer.problems.map((_, index) => word(offer, "problems", index)),
  };

  function answer(trusted: boolean): void {
    void answering.run(async () => {
      try {
        await call("answerTrust", { body: { folder, fingerprint, trusted } });
      } catch (error) {
        setOffer(await call("getTrust", { query: { folder } }));
        throw error;
      }
      noteTrustChange();
      onClose();
    });
  }

  return (
    <Modal title={t("trust.question")} description={folder} onClose={onClose}>
      {/* biome-ignore lint/a11y/noNoninteractiveTabindex: were a button the first focus, a long list would open at its end */}
      <p tabIndex={0} className="text-sm outline-none">
        {t("trust.meaning")}
      </p>

      {LISTS.filter((name) => lists[name].length > 0).map((name) => (
        <section key={name} className="space-y-1">
          <h3 className="font-medium text-sm">{t(`trust.list.${name}`)}</h3>
          <ul className="space-y-1.5 rounded-lg bg-hover px-3 py-2 font-mono text-xs wrap-anywhere">
            {lists[name].map((line, index) => (
              // biome-ignore lint/suspicious/noArrayIndexKey: two servers may have the same line
              <li key={index} className="-indent-3 pl-3">
                <Visible text={line} />
              </li>
            ))}
          </ul>
        </section>
      ))}

      <FailureNotice failure={answering.failure} />
      <div className="dialog-buttons">
        <Button disabled={answering.busy} onClick={() => answer(false)}>
          {t("trust.decline")}
        </Button>
        <Button tone="primary" disabled={answering.busy} onClick={() => answer(true)}>
          {t("trust.accept")}
        </Button>
      </div>
    </Modal>
  );
}
