// A small MCP server on stdio. It notes each start in the file that its argument names.
import { appendFileSync } from 'node:fs';
import { McpServer } from '@modelcontextprotocol/server';
import { StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import * as z from 'zod';

appendFileSync(process.argv[2], `${process.env.ROPETEAM_MEMBER} ${process.pid}\n`);
const server = new McpServer({ name: 'sample', version: '1' });
server.registerTool('greet', { inputSchema: z.object({ name: z.string() }) }, ({ name }) => ({
  content: [{ type: 'text', text: `${process.env.GREETING} ${name}` }],
}));
await server.connect(new StdioServerTransport());
