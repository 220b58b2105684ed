import { Component, type ReactNode } from "react";
import { t } from "../text/translate.ts";
import { Button } from "./button.tsx";
import { Placeholder } from "./placeholders.tsx";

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
