import { execFile, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import {
  createReadStream,
  createWriteStream,
  existsSync,
  globSync,
  mkdirSync,
  renameSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import { pipeline } from "node:stream/promises";
import { promisify } from "node:util";
import { withLock } from "../../bin/launcher/lock.js";
import { cacheFolder } from "../../bin/launcher/places.js";
import { installProgram } from "../../src/testkit/programs.ts";
import { type Installation, runOllama, startOllamaDaemon } from "./servers.ts";

const REPOSITORY = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const REVISION = "31b70e2e869a7173562077fd711b654946d38674";
const WEIGHTS_SHA256 = "f55217be716b6a997b97b9d8d7eb6fad02e00858f5010ec24f64603c3a98a0e8";
const FILES = [
  "config.json",
  "tokenizer.json",
  "tokenizer_config.json",
  "special_tokens_map.json",
  "model.safetensors",
];

/** Installs both servers and the model into the cache folder, unless they are there. */
export async function installModel(): Promise<Installation> {
  // Each in an environment of its own: side by side, Ollama loads llama.cpp's ggml and crashes.
  const llamaServer = await installProgram("llama.cpp", "llama-server", "llama.cpp=9222=cpu*");
  const ollama = await installProgram("Ollama", "ollama", "ollama=0.24.0=cpu*");

  const folder = join(cacheFolder(), `smollm2-${REVISION.slice(0, 8)}`);
  const installation = { llamaServer, ollama, weights: join(folder, "model.gguf"), card: join(folder, "README.md") };
  mkdirSync(folder, { recursive: true });

  await withLock(join(folder, "lock"), `install ${REPOSITORY}`, async () => {
    if (existsSync(installation.weights)) return;

    console.error(`Installing ${REPOSITORY} into ${folder}: 3.4 GB to fetch, and 1.8 GB to keep.`);
    const draft = join(folder, "draft");
    rmSync(draft, { recursive: true, force: true });
    mkdirSync(join(draft, "source"), { recursive: true });

    await download("README.md", installation.card);
    for (const file of FILES) await download(file, join(draft, "source", file));
    await checkWeights(join(draft, "source", "model.safetensors"));

    renameSync(await convert(installation, draft), installation.weights);
    rmSync(draft, { recursive: true });
  });
  return installation;
}

async function download(file: string, path: string): Promise<void> {
  const url = `${process.env.HF_ENDPOINT ?? "https://huggingface.co"}/${REPOSITORY}/resolve/${REVISION}/${file}`;
  const response = await fetch(url);
  if (!response.ok || !response.body) throw new Error(`${url} answered ${response.status}.`);
  await pipeline(response.body, createWriteStream(path));
}

async function checkWeights(path: string): Promise<void> {
  const hash = createHash("sha256");
  await pipeline(createReadStream(path), hash);
  if (hash.digest("hex") !== WEIGHTS_SHA256) throw new Error(`The weights of ${REPOSITORY} are not the expected ones.`);
}

/** Ollama turns safetensors into GGUF, and llama.cpp quantises that. Gives the file. */
async function convert(installation: Installation, draft: string): Promise<string> {
  writeFileSync(join(draft, "Modelfile"), "FROM ./source\n");
  {
    await using daemon = await startOllamaDaemon(installation, draft);
    await runOllama(installation, daemon, draft, ["create", "unquantised"]);
  }

  const blobs = globSync(join(draft, ".ollama/models/blobs/*")).sort((a, b) => statSync(b).size - statSync(a).size);
  const converted = blobs.find((blob) => spawnSync("head", ["-c4", blob]).stdout.toString() === "GGUF");
  if (!converted) throw new Error("Ollama made no GGUF file.");

  // Ollama does not recognise this model's tokenizer, and would have text split in a way that it was not trained on.
  const tokenizer = ["--override-kv", "tokenizer.ggml.pre=str:smollm"];
  const quantised = join(draft, "model.gguf");
  const quantize = join(dirname(installation.llamaServer), "llama-quantize");
  await promisify(execFile)(quantize, [...tokenizer, converted, quantised, "Q8_0"]);
  return quantised;
}
