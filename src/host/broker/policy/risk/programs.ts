import { say } from "../../../../protocol/phrases/say.ts";
import { changes, destroys, doubts, type Row, reads, runs } from "./assessment.ts";

const RUNS_PROGRAM = say("risks.runsProgram");
const WRITES_FILE = say("risks.writesFile");
/** Options, then one script that prints or deletes lines by number, or substitutes, and then files. */
const SIMPLE_SED =
  /^(?:-[nEr]+\0)*(?:[\d$]+(?:,[\d$]+)?[pdq]|s\/[^/\\[\n\0]*\/[^/\\\n\0]*\/[gip]*)\0(?:[^-\0][^\0]*\0)*$/;

/** The shell's own commands, and the programs that every system has. */
const SYSTEM: Row<string>[] = [
  destroys("rm, unlink, rimraf", say("risks.deletesFiles"), ["rm a", "/bin/rm -rf build"]),
  destroys("shred, truncate", say("risks.wipes"), ["shred a", "truncate -s 0 log"]),
  destroys("dd", say("risks.overwrites"), ["dd if=a of=b"], { any: /^of=/ }),
  destroys("mkfs, wipefs, fdisk, sfdisk, parted, mkswap", "can erase a disk", ["mkfs.ext4 disk.img"]),
  destroys("kill, pkill, killall", say("risks.kills"), ["kill 123"]),
  destroys("shutdown, reboot, halt, poweroff", say("risks.halts"), ["reboot"]),
  destroys("crontab", say("risks.removesCron"), ["crontab -r"], { any: /^-r$/ }),
  destroys("rsync", say("risks.deletesFiles"), ["rsync -a --delete a/ b/"], { any: /^--(?:del|remove-source)/ }),
  destroys("chmod, chown, chgrp", say("risks.changesTreeRights"), ["chmod -R 777 ."], {
    any: /^-[a-z]*R|^--rec/,
  }),
  changes("chmod, chown, chgrp", say("risks.changesRights"), ["chmod +x run.sh"]),

  destroys("find", say("risks.deletesFound"), ["find . -name '*.o' -delete"], { any: /^-delete$/ }),
  changes("find", WRITES_FILE, ["find . -fprint list"], { any: /^-f(?:print|ls)/ }),
  doubts("fd", RUNS_PROGRAM, ["fd -x rm"], { any: /^-[a-zA-Z]*[xX]|^--exec/ }),
  doubts("rg", RUNS_PROGRAM, ["rg --pre ./x a"], { any: /^--(?:pre|hostname-bin)/ }),
  doubts("sort", RUNS_PROGRAM, ["sort --compress-program=x"], { any: /^--co/ }),
  changes("sort, tree", WRITES_FILE, ["sort -uo b a"], { any: /^-[a-zA-Z]*o|^--o/ }),
  doubts("printf, test, [", say("risks.setsVariable"), ["printf -v PATH x"], { any: /^-v/ }),
  reads("find, fd, rg, sort, tree, printf, test, [", ["find . -name '*.ts'", "rg -n todo", "[ -f a ]"]),

  reads("sed", ["sed -n 1,20p a", "sed 's/a/b/g' a"], { shape: SIMPLE_SED }),
  doubts("sed", say("risks.editsInPlace"), ["sed -i s/a/b/ a"], {
    any: /^-[a-zA-Z]*i|^--i/,
  }),
  doubts("sed, awk, gawk", say("risks.runsScript"), ["awk '{print $1}' a"]),
  reads("uniq", ["uniq -c", "uniq a"], { shape: /^(?:-[^\0]+\0)*(?:[^\0]+\0)?$/ }),
  changes("uniq", WRITES_FILE, ["uniq a b"]),
  reads("date, hostname", ["date +%F", "hostname"], { every: /^(?:\+|-u$|-I|-R$)/ }),
  reads("command", ["command -v node"], { shape: /^-[vV]\0/ }),
  reads("set", ["set -euo pipefail"], { every: /^(?:[-+][euxo]+|pipefail)$/ }),
  reads(
    `ls, cat, tac, head, tail, wc, nl, cut, tr, paste, join, comm, column, fold, rev, grep, egrep, fgrep, diff, cmp, jq,
     stat, du, df, od, hexdump, strings, md5sum, sha1sum, sha256sum, shasum, cksum, basename, dirname, realpath,
     readlink, pwd, cd, echo, seq, expr, true, false, :, exit, sleep, which, type, whoami, id, uname, nproc, uptime,
     free, ps, pgrep, printenv`,
    ["ls -la", "grep -rn 'rm -rf' .", "echo rm"],
  ),

  changes("mkdir, touch, mktemp, mkfifo, ln", say("risks.creates"), ["mkdir -p a/b", "touch m"]),
  changes("cp, mv", "can replace the files at its destination", ["cp a b", "mv a b"]),
  changes("rmdir", say("risks.removesFolders"), ["rmdir a"]),
  changes("tee, patch", say("risks.writesFiles"), ["tee log"]),
  doubts("tar, zip", RUNS_PROGRAM, ["tar xf a --to-command=x"], {
    any: /^--(?:to-c|use-c|checkp|rsh|info|unzip)|^-(?:I|F|TT)/,
  }),
  destroys("tar", say("risks.deletesFiles"), ["tar cf a.tar a --remove-files"], { any: /^--(?:remove|delete)/ }),
  changes("tar, zip, unzip, gzip, gunzip, xz", say("risks.packs"), ["tar xzf a.tgz", "unzip a.zip"]),

  destroys("curl", say("risks.deletesRemotely"), ["curl -X DELETE example.com/a"], {
    any: /^(?:-X|--request=)?DELETE$/i,
  }),
  doubts("curl, wget, ssh, scp, rsync, nc", say("risks.talks"), ["curl example.com"]),
  doubts("bash, sh, dash, zsh, source, .", say("risks.hiddenScript"), ["bash build.sh", "sh"]),
];

const git = (subcommands: string): string => under("git", subcommands);
const DISCARDS = say("risks.discards");
const LISTING = /^(?:-[avrl]+|--(?:list|all|remotes|verbose|show-current|merged|no-merged|sort=.*|format=.*))$/;

const GIT: Row<string>[] = [
  destroys(git("push"), say("risks.rewritesRemote"), ["git push -f", "git push origin :old"], {
    any: /^-[a-z]*[fd]|^--(?:for|de|mi|pru)|^[+:]/,
  }),
  destroys(git("reset"), DISCARDS, ["git reset --hard", "git -C app reset --hard HEAD~"], { any: /^--(?:h|me)/ }),
  destroys(git("checkout, switch"), DISCARDS, ["git checkout -- a", "git checkout ."], {
    any: /^(?:--|\.\/?|-[a-z]*[fBC]|--(?:force|discard|ours|theirs).*)$/,
  }),
  changes(git("restore"), say("risks.stages"), ["git restore --staged a"], {
    shape: /^--staged\0(?:[^-\0][^\0]*\0)*$/,
  }),
  destroys(git("restore"), DISCARDS, ["git restore a"]),
  reads(git("clean"), ["git clean -nd"], { shape: /^(?:-[dx]*n[dx]*|--dry-run)\0$/ }),
  destroys(git("clean, rm"), say("risks.deletesFiles"), ["git clean -fdx", "git rm a"]),
  destroys(git("branch, tag"), say("risks.deletesRef"), ["git branch -D old"], {
    any: /^-[a-z]*[dDfMC]|^--(?:d|forc)/,
  }),
  destroys(
    git("stash drop, stash clear, reflog expire, reflog delete, prune, filter-branch, filter-repo, worktree remove"),
    say("risks.discardsHistory"),
    ["git stash drop"],
  ),

  doubts(
    git("diff, log, show, grep, cat-file, fetch, pull, push, clone, rebase"),
    say("risks.runsProgram"),
    ["git rebase -x ./x main", "git grep -Ox a"],
    { any: /^--(?:ext-d|textc|filters|open|upload|receive|exec|config|templ)|^-[a-zA-Z]*O|^-x|^ext::/ },
  ),
  changes(
    git("diff, log, show, shortlog, blame, rev-list, stash list, stash show, reflog"),
    say("risks.writesFile"),
    ["git diff --output=a"],
    { any: /^--ou/ },
  ),
  reads(git("branch, tag, remote"), ["git branch -a", "git remote -v", "git tag"], { every: LISTING }),
  reads(git("config"), ["git config user.name", "git config --list"], {
    shape: /^(?:--(?:global|local|get|get-all)\0)*(?:--list|-l|\w+\.[\w.-]+)\0$/,
  }),
  doubts(git("config"), say("risks.configuresGit"), ["git config core.pager x"]),
  reads(
    git(`status, diff, log, show, shortlog, blame, grep, describe, rev-parse, rev-list, ls-files, ls-tree, cat-file,
      merge-base, show-ref, check-ignore, reflog, stash list, stash show, worktree list, remote get-url, version`),
    ["git status", "git --no-pager log --oneline"],
  ),

  changes(git("push"), say("risks.publishes"), ["git push origin main"]),
  changes(git("checkout"), say("risks.switches"), ["git checkout -b topic"]),
  changes(
    git(`add, commit, switch, branch, tag, stash, merge, rebase, cherry-pick, revert, reset, mv, apply, am, init, clone,
      fetch, pull, remote, worktree add`),
    say("risks.changesRepository"),
    ["git commit -m 'rm -rf'", "git add -A"],
  ),
];

const NODE = "npm, pnpm, yarn, bun";
const CONTAINERS = "docker, podman";
const INTERPRETERS = "node, python, python3, ruby, perl, php, deno, java";

/** Package managers, interpreters, and the clients of services. */
const DEVELOPMENT: Row<string>[] = [
  reads(`${NODE}, ${INTERPRETERS}, git, cargo, rustc, pip, make, docker`, ["node --version"], {
    shape: /^--version\0$/,
  }),
  reads(`${under("npm, pnpm", "ls, list, outdated, view, why")}, ${under("pip, pip3", "list, show, freeze")}`, [
    "npm ls",
  ]),
  destroys(`${under(NODE, "publish, unpublish")}, cargo publish, twine upload, gem push`, say("risks.releases"), [
    "npm publish",
  ]),
  runs(
    `${under(NODE, "install, i, ci, add, update")}, ${under("pip, pip3, cargo, gem, apt, apt-get, brew", "install")}`,
    say("risks.installs"),
    ["npm install", "pip install requests"],
  ),
  runs(
    `${under(NODE, "test, run, start, build")}, ${under("cargo, go", "build, test, run")}, uv run, make, pytest, mvn, gradle`,
    say("risks.runsProject"),
    ["npm test", "make"],
  ),
  runs("python -m, python3 -m, node --test", say("risks.runsProject"), ["python3 -m pytest", "node --test"]),
  doubts(INTERPRETERS, say("risks.runsAnything"), ["python3 -c 'print(1)'"]),

  destroys(
    under(
      CONTAINERS,
      "rm, rmi, kill, system prune, image prune, container prune, volume rm, volume prune, compose down",
    ),
    say("risks.removesContainers"),
    ["docker system prune -af"],
  ),
  reads(under(CONTAINERS, "ps, images, logs, inspect"), ["docker ps -a"]),
  destroys(
    "kubectl, helm, terraform, tofu, pulumi, aws, gcloud, az, gh",
    say("risks.deletesResources"),
    ["kubectl -n a delete pod b", "aws s3 rm s3://a/b", "terraform destroy"],
    { any: /^(?:-?destroy|delete(?:-.*)?|terminate-.*|uninstall|drain|rm|rb)$/ },
  ),
  reads(under("kubectl", "get, describe, logs"), ["kubectl get pods"]),
  destroys("dropdb, dropuser", say("risks.dropsDatabase"), ["dropdb shop"]),
  destroys("redis-cli, mysqladmin", say("risks.deletesData"), ["redis-cli flushall"], {
    any: /^(?:flushall|flushdb|del|unlink|drop)$/i,
  }),
];

/** A row's subject is the leading words of commands, with commas between them. */
export const ROWS: Row<string>[] = [...SYSTEM, ...GIT, ...DEVELOPMENT];

/** `under("git", "add, commit")` is "git add, git commit". */
function under(programs: string, subcommands: string): string {
  return splitNames(programs)
    .flatMap((program) => splitNames(subcommands).map((subcommand) => `${program} ${subcommand}`))
    .join(", ");
}

export function splitNames(names: string): string[] {
  return names.split(/,\s*/);
}
