import { type Row, reads, row } from "./row.ts";

const RUNS_PROGRAM = "is told to run another program";
const WRITES_FILE = "writes a file";
/** Options, then one script that prints or deletes lines by number, or substitutes, and then files. */
const SIMPLE_SED =
  /^(?:-[nEr]+\0)*(?:[\d$]+(?:,[\d$]+)?[pdq]|s\/[^/\\[\n\0]*\/[^/\\\n\0]*\/[gip]*)\0(?:[^-\0][^\0]*\0)*$/;

/** The shell's own commands, and the programs that every system has. */
export const SYSTEM: Row[] = [
  row("destructive", "rm, unlink, rimraf", "deletes files", ["rm a", "/bin/rm -rf build"]),
  row("destructive", "shred, truncate", "wipes what files hold", ["shred a", "truncate -s 0 log"]),
  row("destructive", "dd", "writes over a file or a disk", ["dd if=a of=b"], { any: /^of=/ }),
  row("destructive", "mkfs, wipefs, fdisk, sfdisk, parted, mkswap", "can erase a disk", ["mkfs.ext4 disk.img"]),
  row("destructive", "kill, pkill, killall", "ends processes", ["kill 123"]),
  row("destructive", "shutdown, reboot, halt, poweroff", "stops the machine", ["reboot"]),
  row("destructive", "crontab", "removes all scheduled jobs", ["crontab -r"], { any: /^-r$/ }),
  row("destructive", "rsync", "deletes files", ["rsync -a --delete a/ b/"], { any: /^--(?:del|remove-source)/ }),
  row("destructive", "chmod, chown, chgrp", "changes the rights of a whole tree", ["chmod -R 777 ."], {
    any: /^-[a-z]*R|^--rec/,
  }),
  row("changing", "chmod, chown, chgrp", "changes a file's rights", ["chmod +x run.sh"]),

  row("destructive", "find", "deletes what it finds", ["find . -name '*.o' -delete"], { any: /^-delete$/ }),
  row("changing", "find", WRITES_FILE, ["find . -fprint list"], { any: /^-f(?:print|ls)/ }),
  row("unknown", "fd", RUNS_PROGRAM, ["fd -x rm"], { any: /^-[a-zA-Z]*[xX]|^--exec/ }),
  row("unknown", "rg", RUNS_PROGRAM, ["rg --pre ./x a"], { any: /^--(?:pre|hostname-bin)/ }),
  row("unknown", "sort", RUNS_PROGRAM, ["sort --compress-program=x"], { any: /^--co/ }),
  row("changing", "sort, tree", WRITES_FILE, ["sort -uo b a"], { any: /^-[a-zA-Z]*o|^--o/ }),
  row("unknown", "printf, test, [", "sets or evaluates a variable", ["printf -v PATH x"], { any: /^-v/ }),
  reads("find, fd, rg, sort, tree, printf, test, [", ["find . -name '*.ts'", "rg -n todo", "[ -f a ]"]),

  reads("sed", ["sed -n 1,20p a", "sed 's/a/b/g' a"], { shape: SIMPLE_SED }),
  row("unknown", "sed", "edits files in place, by a script that can also run commands", ["sed -i s/a/b/ a"], {
    any: /^-[a-zA-Z]*i|^--i/,
  }),
  row("unknown", "sed, awk, gawk", "runs a script that can write files and run commands", ["awk '{print $1}' a"]),
  reads("uniq", ["uniq -c", "uniq a"], { shape: /^(?:-[^\0]+\0)*(?:[^\0]+\0)?$/ }),
  row("changing", "uniq", WRITES_FILE, ["uniq a b"]),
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

  row("changing", "mkdir, touch, mktemp, mkfifo, ln", "creates files, folders or links", ["mkdir -p a/b", "touch m"]),
  row("changing", "cp, mv", "can replace the files at its destination", ["cp a b", "mv a b"]),
  row("changing", "rmdir", "removes empty folders", ["rmdir a"]),
  row("changing", "tee, patch", "writes files", ["tee log"]),
  row("unknown", "tar, zip", RUNS_PROGRAM, ["tar xf a --to-command=x"], {
    any: /^--(?:to-c|use-c|checkp|rsh|info|unzip)|^-(?:I|F|TT)/,
  }),
  row("destructive", "tar", "deletes files", ["tar cf a.tar a --remove-files"], { any: /^--(?:remove|delete)/ }),
  row("changing", "tar, zip, unzip, gzip, gunzip, xz", "packs or unpacks files", ["tar xzf a.tgz", "unzip a.zip"]),

  row("destructive", "curl", "asks a server to delete something", ["curl -X DELETE example.com/a"], {
    any: /^(?:-X|--request=)?DELETE$/i,
  }),
  row("unknown", "curl, wget, ssh, scp, rsync, nc", "talks to another machine", ["curl example.com"]),
  row("unknown", "bash, sh, dash, zsh, source, .", "runs a script that is not shown here", ["bash build.sh", "sh"]),
];
