import { type Row, reads, row, under } from "./row.ts";

const NODE = "npm, pnpm, yarn, bun";
const CONTAINERS = "docker, podman";
const INTERPRETERS = "node, python, python3, ruby, perl, php, deno, java";

/** Package managers, interpreters, and the clients of services. */
export const DEVELOPMENT: Row[] = [
  reads(`${NODE}, ${INTERPRETERS}, git, cargo, rustc, pip, make, docker`, ["node --version"], {
    shape: /^--version\0$/,
  }),
  reads(`${under("npm, pnpm", "ls, list, outdated, view, why")}, ${under("pip, pip3", "list, show, freeze")}`, [
    "npm ls",
  ]),
  row(
    "destructive",
    `${under(NODE, "publish, unpublish")}, cargo publish, twine upload, gem push`,
    "changes a public release, which cannot be undone",
    ["npm publish"],
  ),
  row(
    "unknown",
    `${under(NODE, "install, i, ci, add, update")}, ${under("pip, pip3, cargo, gem, apt, apt-get, brew", "install")}`,
    "installs packages, which can run code of their own",
    ["npm install", "pip install requests"],
  ),
  row(
    "unknown",
    `${under(NODE, "test, run, start, build")}, ${under("cargo, go", "build, test, run")}, uv run, make, pytest, mvn, gradle`,
    "runs the project's own code",
    ["npm test", "make"],
  ),
  row("unknown", INTERPRETERS, "runs a program, which can do anything", ["python3 -c 'print(1)'"]),

  row(
    "destructive",
    under(
      CONTAINERS,
      "rm, rmi, kill, system prune, image prune, container prune, volume rm, volume prune, compose down",
    ),
    "removes containers or their data",
    ["docker system prune -af"],
  ),
  reads(under(CONTAINERS, "ps, images, logs, inspect"), ["docker ps -a"]),
  row(
    "destructive",
    "kubectl, helm, terraform, tofu, pulumi, aws, gcloud, az, gh",
    "deletes remote resources",
    ["kubectl -n a delete pod b", "aws s3 rm s3://a/b", "terraform destroy"],
    {
      any: /^(?:-?destroy|delete(?:-.*)?|terminate-.*|uninstall|drain|rm|rb)$/,
    },
  ),
  reads(under("kubectl", "get, describe, logs"), ["kubectl get pods"]),
  row("destructive", "dropdb, dropuser", "deletes a database or its user", ["dropdb shop"]),
  row("destructive", "redis-cli, mysqladmin", "deletes data", ["redis-cli flushall"], {
    any: /^(?:flushall|flushdb|del|unlink|drop)$/i,
  }),
];
