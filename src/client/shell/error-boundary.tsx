import { Component, type ReactNode } from "react";
import { Button } from "../controls/button.tsx";
import { Placeholder } from "../controls/placeholders.tsx";
import { t } from "../text/translate.ts";

/** Without a `fallback`, it offers a reload. */
export class ErrorBoundary extends Component<{ fallback?: ReactNode; children: ReactNode }, { broken: boolean }> {
  override state = { broken: false };

  static getDerivedStateFromError(): { broken: boolean } {
    return { broken: true };
  }

  override render(): ReactNode {
    if (!this.state.broken) return this.props.children;

    return (
      this.props.fallback ?? (
        <Placeholder title={t("common.broken")} text={t("common.brokenHint")}>
          <Button onClick={() => location.reload()}>{t("common.reload")}</Button>
        </Placeholder>
      )
    );
  }
}
