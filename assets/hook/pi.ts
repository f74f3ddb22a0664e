// Written by `patch-desk hook install pi`. `patch-desk hook remove pi` deletes it.
// Before Pi settles, this has Patch Desk judge the changes, and passes its answer on.
import { execFile } from "node:child_process";

import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const PROGRAM: string = "patch-desk";
const NAME = "patch-desk";

interface Answer {
  decision?: string;
  reason?: string;
  systemMessage?: string;
}

/** Any fault lets the agent stop. */
function ask(event: object, signal: AbortSignal | undefined): Promise<Answer> {
  return new Promise((resolve: (answer: Answer) => void): void => {
    const child = execFile(PROGRAM, ["hook", "run"], { signal }, (_error: Error | null, printed: string): void => {
      try {
        resolve(JSON.parse(printed) as Answer);
      } catch {
        resolve({});
      }
    });
    child.stdin?.on("error", (): void => {}).end(JSON.stringify(event));
  });
}

export default function register(pi: ExtensionAPI): void {
  let wasSentBack = false;
  pi.on("input", (): void => {
    wasSentBack = false;
  });
  pi.on("agent_before_settle", async (event, ctx) => {
    if (event.outcome !== "completed" || event.continue || event.context.pendingMessages.length > 0) {
      return undefined;
    }
    ctx.ui.setStatus(NAME, "Patch Desk is checking…");
    const stop = {
      hook_event_name: event.type,
      session_id: ctx.sessionManager.getSessionId(),
      transcript_path: ctx.sessionManager.getSessionFile(),
      cwd: ctx.cwd,
      stop_hook_active: wasSentBack,
    };
    const answer = await ask(stop, ctx.signal);
    ctx.ui.setStatus(NAME, undefined);
    wasSentBack = answer.decision === "block";
    if (answer.systemMessage !== undefined) {
      ctx.ui.notify(answer.systemMessage, "warning");
    }
    if (!wasSentBack) {
      return undefined;
    }
    const content = answer.reason ?? "";
    return { continue: true, entries: [...event.entries, { type: "custom_message", customType: NAME, content, display: true }] };
  });
}
