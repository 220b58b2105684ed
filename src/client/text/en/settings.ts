export const settings = {
  title: "Settings",
  providers: {
    title: "Providers",
    description: "Where models come from. Keys stay on the machine that runs Belay, and are never shown again.",
  },
  appearance: {
    title: "Appearance",
    description: "Kept in this browser.",
    theme: "Theme",
    system: "System",
    light: "Light",
    dark: "Dark",
  },
  about: {
    title: "About",
    description: "What this host runs on.",
    version: "Version",
    sandbox: "Sandbox",
    noSandbox: "None: {{reason}}",
  },
};
