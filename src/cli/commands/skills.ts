import { realpathSync } from "node:fs";
import { relative, resolve } from "node:path";
import type { Command } from "commander";
import type { Skills } from "../../host/addons/skills/skills.ts";
import type { Trust } from "../../host/addons/trust/trust.ts";
import { countOf } from "../../protocol/receipt-text.ts";
import type { Finding, SkillInfo } from "../../protocol/skills.ts";
import { withInstaller } from "../adding.ts";
import type { Build } from "../command.ts";
import { EXIT } from "../exit.ts";
import { printExactLines, printNotice } from "../terminal/output.ts";
import { jsonLine, shorten } from "../terminal/text.ts";
import { noteWithheld, offerHere } from "../trust-notice.ts";

interface Flags {
  cwd?: string;
  json?: boolean;
}

export function define(command: Command, build: Build): void {
  command.description("list, add, remove and check skills and prompt templates");

  command
    .command("list", { isDefault: true })
    .description("list those of the home, and of the folder if it is trusted")
    .option("--cwd <dir>", "the folder; by default the current one")
    .option("--json", "print one JSON list")
    .action((flags: Flags) => list(build, flags));

  command
    .command("check")
    .description("report what is wrong with skills; exits 1 on errors")
    .argument("<dir>", "a skill, a folder of skills or a workspace")
    .option("--json", "print the findings as one JSON list")
    .action((folder: string, flags: Flags) => check(build, folder, flags));

  command
    .command("add")
    .description("copy skills into your home")
    .argument("<source>", "a folder, a zip or tar archive, or a git address")
    .argument("[names...]", "the skills that you want from it; by default all")
    .option("--replace", "update or overwrite those that have their names")
    .action((source: string, only: string[], { replace }: { replace?: boolean }) =>
      withInstaller(build, async (installer, { skills }) => {
        const { names } = await installer.addSkills({ source, only, replace, cwd: process.cwd() });
        const { items } = await skills.list();
        printExactLines(
          items
            .filter((one) => one.kind === "skill" && one.source === "home" && names.includes(one.name))
            .flatMap(describe),
        );
        printNotice(`Added ${names.join(", ")}.`);
      }),
    );

  command
    .command("remove")
    .description("delete one of your skills")
    .argument("<name>", "the skill's name")
    .action((name: string) =>
      withInstaller(build, async (installer) => printNotice(`Removed ${await installer.removeSkill(name)}.`)),
    );
}

async function open({ distFolder }: Build): Promise<{ skills: Skills; trust: Trust }> {
  const { openSettings } = await import("../../host/base/config/settings.ts");
  const { openHome } = await import("../../host/base/home.ts");
  const { Skills } = await import("../../host/addons/skills/skills.ts");
  const { Trust } = await import("../../host/addons/trust/trust.ts");

  const home = openHome(process.env);
  const trust = new Trust(home);
  return { skills: new Skills({ home, settings: openSettings(home), trust, distFolder }), trust };
}

async function list(build: Build, { cwd, json }: Flags): Promise<void> {
  const { skills, trust } = await open(build);
  const offer = await (cwd === undefined ? offerHere(trust) : trust.offer(resolve(cwd)));
  const { folders, items } = await skills.list(offer?.folder);

  if (json) process.stdout.write(jsonLine(items));
  else printExactLines(items.flatMap(describe));

  if (!json && items.every(({ source }) => source === "built-in")) printNotice(`Your own go in ${folders.skills}.`);
  noteWithheld(offer, "skills", "templates");
}

function describe({ kind, name, source, state, description, path, winner, findings }: SkillInfo): string[] {
  return [
    `/${kind === "skill" ? "skill:" : ""}${name}  (${source}, ${state})  ${shorten(description, 100)}`,
    `    ${path}`,
    ...(winner ? [`    ${winner} has the same name, and wins`] : []),
    ...findings.map((finding) => `    ${describeFinding(finding)}`),
  ];
}

async function check(build: Build, typed: string, { json }: Flags): Promise<void> {
  const { skills } = await open(build);
  const report = await skills.check(resolve(typed), realpathSync("."));
  const errors = report.findings.filter(({ level }) => level === "error").length;

  if (json) process.stdout.write(jsonLine(report.findings));
  else printExactLines(report.findings.map(describeFinding));

  const warnings = report.findings.length - errors;
  printNotice(
    `Checked ${countOf(report.skills, "skill")}: ${countOf(errors, "error")}, ${countOf(warnings, "warning")}.`,
  );
  if (errors > 0) process.exitCode = EXIT.failed;
}

function describeFinding({ file, line, level, code, message }: Finding): string {
  const near = relative(".", file);
  return `${near.startsWith("..") ? file : near}:${line}: ${level}: ${message} [${code}]`;
}
