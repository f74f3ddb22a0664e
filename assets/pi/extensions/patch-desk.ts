// `/patch-desk [scenario]` and `/patch-desk verify`. Both run the patch-desk binary and show what
// it says. No argument is passed on as a flag, so nothing here can choose a test command, approve,
// decide or apply.
import type { ExtensionAPI, ExtensionCommandContext } from "@earendil-works/pi-coding-agent";

interface Finding {
  kind: string;
  message: string;
  file: string | null;
  line: number | null;
}

/** Changed lines that no test holds. */
interface ToRead {
  file: string;
  line: number;
  end: number;
  mark: string;
  why: string;
}

/** The fields of the binary's JSON lines that are shown. */
interface Line {
  type?: string;
  name?: string;
  about?: string;
  message?: string;
  run?: string;
  status?: string;
  headline?: string;
  dossier?: string;
  findings?: Finding[];
  to_read?: ToRead[];
}

const NAME = "patch-desk";
const PLACES_LISTED = 50;
const BINARY: string = process.env.PATCH_DESK_BIN ?? NAME;

/** Text from a repository stays text: no control character and no Markdown. */
function code(text: string): string {
  const drawn = text.replace(/[\p{Cc}\p{Cf}]/gu, (c: string): string => `<U+${c.codePointAt(0)?.toString(16)}>`);
  return `\`${drawn.replaceAll("`", "'")}\``;
}

function describe(last: Line): string {
  const findings = (last.findings ?? []).map((finding: Finding): string => {
    const place = finding.file === null ? "" : ` (${finding.file}:${finding.line ?? 1})`;
    return `- ${code(`${finding.kind}${place}: ${finding.message}`)}`;
  });
  // The lines of a patch that fails were not judged.
  const toRead = ["verified", "needs-review"].includes(last.status ?? "") ? (last.to_read ?? []) : [];
  const places = toRead.slice(0, PLACES_LISTED).map(({ file, line, end, mark, why }: ToRead): string => {
    return `- ${code(`${mark} (${file}:${line}${end > line ? `-${end}` : ""}): ${why}`)}`;
  });
  const more = toRead.length > places.length ? [`- and ${toRead.length - places.length} more`] : [];
  return [
    `**Patch Desk: ${last.status}**`,
    code(last.headline ?? ""),
    [...findings, ...places, ...more].join("\n"),
    `Dossier: ${code(last.dossier ?? "")}`,
    `A person decides in a terminal, with ${code(`patch-desk review ${last.run}`)}.`,
  ]
    .filter((paragraph: string): boolean => paragraph !== "")
    .join("\n\n");
}

export default function register(pi: ExtensionAPI): void {
  async function desk(words: string[], cwd: string): Promise<Line[]> {
    const { stdout } = await pi.exec(BINARY, [...words, "--json"], { cwd });
    const lines = stdout.split("\n").filter((line: string): boolean => line.startsWith("{"));
    return lines.map((line: string): Line => JSON.parse(line) as Line);
  }

  async function handler(given: string, ctx: ExtensionCommandContext): Promise<void> {
    const word = given.trim() || "success";
    if (!/^[a-z][a-z-]*$/.test(word)) {
      ctx.ui.notify("Use /patch-desk verify, or /patch-desk with a scenario's name.", "error");
      return;
    }
    ctx.ui.setStatus(NAME, word === "verify" ? "Patch Desk is checking…" : `Patch Desk demo: ${word}…`);
    const lines = await desk(word === "verify" ? ["verify"] : ["demo", word], ctx.cwd).catch((): Line[] => []);
    ctx.ui.setStatus(NAME, undefined);
    const last = lines.at(-1);
    if (last?.type === "desk_completed") {
      pi.sendMessage({ customType: NAME, content: describe(last), display: true, details: last });
    } else {
      const missing = "patch-desk did not run. Put it on PATH, or name it in PATCH_DESK_BIN.";
      ctx.ui.notify(last?.message === undefined ? missing : code(last.message), "error");
    }
  }

  pi.registerCommand(NAME, {
    description: "Judge the working tree with `verify`, or run a demo scenario",
    handler,
    async getArgumentCompletions(start: string) {
      const scenarios = await desk(["demo", "--list"], process.cwd()).catch((): Line[] => []);
      return [{ name: "verify", about: "Judge the changes in the working tree" }, ...scenarios]
        .map(({ name = "", about }: Line) => ({ value: name, label: name, description: about }))
        .filter(({ value }: { value: string }): boolean => value.startsWith(start));
    },
  });
}
