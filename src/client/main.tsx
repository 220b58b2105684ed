import { createRoot } from "react-dom/client";
import { App } from "./app/app.tsx";
import { startNotifications } from "./away/notifications/notify.ts";
import { ErrorBoundary } from "./controls/error-boundary.tsx";
import { keepFocus } from "./controls/focus.ts";
import { adoptToken, readToken } from "./state/connection/identity.ts";
import { usePreferences } from "./state/stored.ts";
import { startSync } from "./state/sync.ts";
import { language, loadCatalogue } from "./text/translate.ts";
import "./app/styles/index.css";

function applyTheme(): void {
  document.documentElement.dataset.theme = usePreferences.getState().theme;
}

function start(): void {
  startNotifications();
  adoptToken();
  if (readToken()) startSync();

  const root = document.getElementById("root") as HTMLElement;
  keepFocus(root);
  createRoot(root).render(
    <ErrorBoundary>
      <App />
    </ErrorBoundary>,
  );
}

document.documentElement.lang = language;
applyTheme();
usePreferences.subscribe(applyTheme);
void loadCatalogue().then(start);
