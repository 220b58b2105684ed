import type { ServerFrame } from "../../protocol/socket.ts";
import { connect } from "./connection/socket.ts";
import { forgetNotes } from "./draft-notes.ts";
import { applyFrame, resumeFollowing } from "./followed.ts";
import { dropConversation, markFaulted, putConversation, refreshHost, refreshStatus, useHost } from "./host.ts";
import { putSubagent } from "./team.ts";
import { forgetUnsent } from "./unsent.ts";

/** Keeps the page's state in step with the host. */
export function startSync(): void {
  connect({ opened, received, lost });

  // A person mends config.json in another window.
  window.addEventListener("focus", refreshStatus);
}

function opened(): void {
  useHost.setState(({ connections }) => ({ connection: "open", connections: connections + 1 }));
  resumeFollowing();
  void refreshHost();
}

function lost(): void {
  useHost.setState({ connection: "lost" });

  // A browser does not say why a socket was refused. A plain request tells a wrong token from a stopped server.
  void refreshStatus();
}

function received(frame: ServerFrame): void {
  switch (frame.kind) {
    case "conversation":
      if (frame.conversation.extra.parent) putSubagent(frame.conversation);
      else putConversation(frame.conversation);
      break;
    case "changed":
      useHost.setState(({ revisions }) => ({
        revisions: { ...revisions, [frame.subject]: (revisions[frame.subject] ?? 0) + 1 },
      }));
      break;
    case "removed":
      dropConversation(frame.conversationId);
      forgetUnsent(frame.conversationId);
      forgetNotes(frame.conversationId);
      break;
    case "event":
    case "delta":
    case "output":
    case "jobs":
      applyFrame(frame);
      break;
    case "fault":
      markFaulted(frame.conversationId);
      applyFrame(frame);
      break;
  }
}
