import { join } from "node:path";

interface Service {
  command: string[];
  env: Record<string, string>;
  /** Where a manager with no log of its own puts the server's stderr. Its stdout holds the token, and goes nowhere. */
  logFile: string;
}

/** A system's keeper of a person's services. Each step is a list of commands. */
export interface Manager {
  name: string;
  file: string;
  describe(service: Service): string;
  /** Succeeds if the manager has started the service. */
  isStarted: string[];
  enable: string[][];
  start: string[][];
  stop: string[][];
  /** What else the person should know once it is installed. */
  advice: string;
}

export function systemd(env: NodeJS.ProcessEnv, userHome: string): Manager {
  const systemctl = (...words: string[]): string[] => ["systemctl", "--user", ...words];
  const quote = (text: string): string => JSON.stringify(text).replaceAll("%", "%%");

  return {
    name: "systemd",
    file: join(env.XDG_CONFIG_HOME || join(userHome, ".config"), "systemd/user/belay.service"),
    describe: ({ command, env }) =>
      [
        "[Unit]",
        "Description=Belay",
        // Belay itself stops going on with a turn that keeps crashing it.
        "StartLimitIntervalSec=0",
        "",
        "[Service]",
        // The colon keeps a dollar sign in a path from being read as a variable.
        `ExecStart=${command.map((word, index) => quote(index === 0 ? `:${word}` : word)).join(" ")}`,
        ...Object.entries(env).map(([name, value]) => `Environment=${quote(`${name}=${value}`)}`),
        "StandardOutput=null",
        "StandardError=journal",
        "Restart=on-failure",
        "RestartSec=5",
        // The server ends its own commands, and records that it did.
        "KillMode=mixed",
        "OOMPolicy=continue",
        "",
        "[Install]",
        "WantedBy=default.target",
        "",
      ].join("\n"),
    isStarted: systemctl("is-active", "--quiet", "belay.service"),
    enable: [systemctl("daemon-reload"), systemctl("enable", "belay.service")],
    start: [systemctl("restart", "belay.service")],
    stop: [systemctl("disable", "--now", "belay.service")],
    advice:
      'To keep it running while you are logged out, run "loginctl enable-linger". Its log: journalctl --user -u belay',
  };
}

export function launchd(uid: number, userHome: string): Manager {
  const label = "local.belay";
  const file = join(userHome, "Library/LaunchAgents", `${label}.plist`);
  const escaped = (text: string): string => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);
  const string = (text: string): string => `<string>${escaped(text)}</string>`;
  const pair = (key: string, value: string): string => `<key>${escaped(key)}</key>${value}`;

  return {
    name: "launchd",
    file,
    describe({ command, env, logFile }) {
      const variables = Object.entries(env).map(([name, value]) => pair(name, string(value)));
      const pairs = [
        pair("Label", string(label)),
        pair("ProgramArguments", `<array>${command.map(string).join("")}</array>`),
        pair("EnvironmentVariables", `<dict>${variables.join("")}</dict>`),
        pair("RunAtLoad", "<true/>"),
        pair("KeepAlive", `<dict>${pair("SuccessfulExit", "<false/>")}</dict>`),
        pair("StandardErrorPath", string(logFile)),
      ];
      return `<?xml version="1.0" encoding="UTF-8"?>\n<plist version="1.0"><dict>\n${pairs.join("\n")}\n</dict></plist>\n`;
    },
    isStarted: ["launchctl", "print", `gui/${uid}/${label}`],
    enable: [],
    start: [["launchctl", "bootstrap", `gui/${uid}`, file]],
    stop: [["launchctl", "bootout", `gui/${uid}/${label}`]],
    advice: "It runs while you are logged in.",
  };
}
