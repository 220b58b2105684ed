import type { RewindWhat } from "../../../protocol/changes.ts";
import { countOf } from "../../../protocol/receipt-text.ts";
import { describePreview, section } from "../../rewind/report.ts";
import { shorten } from "../../terminal/text.ts";
import { type Choice, choose, type Option, pick } from "./panels.ts";
import type { Session } from "./session.ts";

export async function rewind(session: Session): Promise<void> {
  const { api, stage, snapshot } = session;
  const params = { conversationId: session.id };
  const turns = new Map(snapshot.runs.map(({ turn, askedIn }) => [turn, askedIn]));
  const options: Option<number | "undo">[] = Array.from(turns, ([turn, askedIn]) => {
    const asked = snapshot.messages.find(({ id }) => id === askedIn);
    return { label: `${turn}. ${asked?.type === "text" ? shorten(asked.content.content, 200) : ""}`, answer: turn };
  }).reverse();
  if (snapshot.conversation.state.undoable) options.push({ label: "Undo the latest rewind", answer: "undo" });
  if (options.length === 0) return stage.say("There is no turn to take back.");

  const turn = await stage.ask(pick("Rewind to before", options));
  if (turn === undefined) return;
  const parts: Choice<RewindWhat>[] = [
    { key: "b", label: "both files and conversation", answer: "both" },
    { key: "f", label: "only the files", answer: "files" },
    { key: "c", label: "only the conversation", answer: "conversation" },
  ];
  const agent = (await session.readHost()).agents.find(({ id }) => id === snapshot.conversation.type);
  const askWhat = () =>
    agent?.abilities.includes("branch") ? stage.ask(choose("Take back what?", [], parts)) : "files";
  const what = turn === "undo" ? "both" : await askWhat();
  if (!what) return;

  const goal = turn === "undo" ? { undo: true as const } : { turn, what };
  const preview = await api.previewRewind({ params, body: goal });
  const [title = "", ...lines] = describePreview(goal, preview, { overwrite: [], keep: [] }).trimEnd().split("\n");
  const conflicts = preview.files.flatMap(({ path, conflict }) => (conflict ? path : []));
  const choices: Choice<string[] | undefined>[] = [
    { key: "y", label: "go ahead", answer: [] },
    ...(conflicts.length > 0
      ? [{ key: "o", label: 'also overwrite the files marked "leave"', answer: conflicts }]
      : []),
    { key: "n", label: "cancel", answer: undefined },
  ];
  // The lines that begin so name flags of `belay rewind`.
  const overwrite = await stage.ask(
    choose(
      title,
      lines.filter((line) => !line.startsWith("--")),
      choices,
    ),
  );
  if (!overwrite) return;

  const { restored, left, failed } = await api.rewind({
    params,
    body: { goal, fingerprint: preview.fingerprint, overwrite },
  });
  const outcome = failed.length > 0 ? "Not finished" : turn === "undo" ? "Undone" : "Rewound";
  const report = [...section("Left as they were:", left), `${outcome}: ${countOf(restored.length, "file")} changed.`];
  await session.settled();
  stage.say(report.join("\n"), left.length > 0 ? "yellow" : "dim");
  if (outcome === "Rewound" && what !== "files" && stage.composer.isEmpty) stage.composer.text = preview.text;
}
