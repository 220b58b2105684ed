import { useEffect } from "react";
import { navigate, useSearch } from "wouter/use-browser-location";
import { showPanel, type TabId, usePanel } from "../state/panel.ts";

/** `?trace` and `?draft` open these, so that they can be linked to and survive a reload. */
const ADDRESSED: TabId[] = ["trace", "draft"];

function tabIn(search: string): TabId | undefined {
  return ADDRESSED.find((tab) => new URLSearchParams(search).has(tab));
}

/** Keeps the address and the panel's tab in step. */
export function usePanelAddress(): void {
  const search = useSearch();
  useEffect(() => {
    const tab = tabIn(search);
    if (tab) showPanel(tab);
  }, [search]);

  useEffect(() => {
    const { pathname } = location;
    return usePanel.subscribe((tab) => {
      const wanted = ADDRESSED.find((addressed) => addressed === tab);
      if (location.pathname !== pathname || tabIn(location.search) === wanted) return;
      navigate(wanted ? `${pathname}?${wanted}` : pathname, { replace: true });
    });
  }, []);
}
