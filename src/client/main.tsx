import { createRoot } from "react-dom/client";
import { App } from "./app.tsx";
import { adoptToken, readToken } from "./connection/identity.ts";
import { startNotifications } from "./notifications/notify.ts";
import { ErrorBoundary } from "./shell/error-boundary.tsx";
import { usePreferences } from "./state/stored.ts";
import { startSync } from "./state/sync.ts";
import { language } from "./text/translate.ts";
import "./styles/index.css";

function applyTheme(): void {
  document.documentElement.dataset.theme = usePreferences.getState().theme;
}

document.documentElement.lang = language;
applyTheme();
usePreferences.subscribe(applyTheme);

startNotifications();
adoptToken();
if (readToken()) startSync();

createRoot(document.getElementById("root") as HTMLElement).render(
  <ErrorBoundary>
    <App />
  </ErrorBoundary>,
);
