// Talks to Depsilo through an official TypeScript MCP client, and prints what it saw.
// Usage: mcp_client.mjs sdk|legacy|auto URL TOOL_ARGUMENTS. `sdk` is the 1.x package; the others are modes of 2.x.

import assert from "node:assert/strict";
import { createRequire } from "node:module";

// Only `require` looks in NODE_PATH.
const load = createRequire(import.meta.url);
const [mode, url, toolArguments] = process.argv.slice(2);
const { Client, StreamableHTTPClientTransport } =
  mode === "sdk"
    ? {
        ...load("@modelcontextprotocol/sdk/client/index.js"),
        ...load("@modelcontextprotocol/sdk/client/streamableHttp.js"),
      }
    : load("@modelcontextprotocol/client");

const client = new Client({ name: "test", version: "1" }, mode === "auto" ? { versionNegotiation: { mode } } : {});
const headers = { Authorization: process.env.AUTHORIZATION };
const transport = new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } });
await client.connect(transport);

const tools = [];
for (const { name } of (await client.listTools()).tools) {
  const result = await client.callTool({ name, arguments: JSON.parse(toolArguments) });
  assert.equal(result.isError, false, result.content[0].text);
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  tools.push(name);
}
let resources = 0;
for (const { uri } of (await client.listResources()).resources) {
  resources += (await client.readResource({ uri })).contents.length;
}
const prompt = (await client.getPrompt({ name: "setup" })).messages[0].role;

console.log(JSON.stringify({ version: transport.protocolVersion, tools, resources, prompt }));
await client.close();
