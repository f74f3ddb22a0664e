// The official MCP client, with its default time limit. It starts the server that its arguments
// name, prints the tools' names, and then makes the call that each line of its input describes.
// The first argument is the revision to insist on, or is empty for the older SDK's handshake.
import { createInterface } from "node:readline";

const [pin, command, ...args] = process.argv.slice(2);
const from = pin ? ["client", "client/stdio"] : ["sdk/client/index.js", "sdk/client/stdio.js"];
const [{ Client }, { StdioClientTransport }] = await Promise.all(
  from.map((path) => import(`@modelcontextprotocol/${path}`)),
);
const client = new Client({ name: "test", version: "1" }, pin ? { versionNegotiation: { mode: { pin } } } : {});
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
console.log(JSON.stringify((await client.listTools()).tools.map((tool) => tool.name)));
for await (const line of createInterface({ input: process.stdin })) {
  const progress = [];
  const options = { onprogress: (told) => progress.push(told.progress) };
  const call = JSON.parse(line);
  const result = await (pin ? client.callTool(call, options) : client.callTool(call, undefined, options));
  console.log(JSON.stringify({ ...result, progress }));
}
await client.close();
