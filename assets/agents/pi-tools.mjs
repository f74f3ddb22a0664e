// A Pi extension that offers the host's tools. Each call goes to the host over Pi's RPC pipe, as a
// question that waits for as long as the host takes.

/** @typedef {{ name: string, description: string, parameters: object }} Tool */
/** @typedef {{ signal?: AbortSignal }} Options */
/** @typedef {(title: string, text: string, options: Options) => Promise<string | undefined>} Ask */

/** @type {Tool[]} */
const TOOLS = JSON.parse("{tools}");

/** @param {{ registerTool(tool: object): void }} pi */
export default function register(pi) {
  for (const tool of TOOLS) {
    pi.registerTool({
      ...tool,
      label: tool.name,
      executionMode: "sequential",
      /**
       * @param {string} id
       * @param {unknown} given
       * @param {AbortSignal | undefined} signal
       * @param {unknown} _onUpdate
       * @param {{ ui: { input: Ask } }} context
       */
      async execute(id, given, signal, _onUpdate, context) {
        const call = JSON.stringify({ id, name: tool.name, arguments: given });
        const answer = await context.ui.input("patch-desk", call, { signal });
        /** @type {{ ok: boolean, output: string }} */
        const { ok, output } = answer ? JSON.parse(answer) : { ok: false, output: "Cancelled." };
        if (!ok) throw new Error(output);
        return { content: [{ type: "text", text: output }], details: {} };
      },
    });
  }
}
