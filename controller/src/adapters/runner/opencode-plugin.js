// Passes each of opencode's tool calls through `metasquad hook`, and records what each model call used.
import { spawnSync } from "node:child_process";
import { appendFileSync } from "node:fs";

/** @typedef {{tool: string, sessionID: string, args?: unknown}} Call */
/** @typedef {{output?: unknown, content?: unknown}} Result */
/** @typedef {{type: string, tokens?: unknown, cost?: number}} Part */

/**
 * Throws, which fails the tool call, unless the hook ends well.
 * @param {Call} call
 * @param {object} fields
 * @returns {{result?: Result}}
 */
function ask(call, fields) {
  const input = JSON.stringify({ tool: call.tool, session: call.sessionID, ...fields });
  const hook = spawnSync("metasquad", ["hook", "plain"], { input, encoding: "utf8", maxBuffer: 1 << 28 });
  if (hook.status !== 0) throw new Error(hook.stderr || `metasquad hook failed: ${hook.error}`);
  return JSON.parse(hook.stdout || "{}");
}

export const Metasquad = async () => ({
  /** @type {(call: Call, pending: {args: unknown}) => Promise<void>} */
  "tool.execute.before": async (call, pending) => {
    ask(call, { phase: "pre", arguments: pending.args });
  },
  /** @type {(call: Call, result: Result) => Promise<void>} */
  "tool.execute.after": async (call, result) => {
    const seen = { output: result.output, content: result.content };
    Object.assign(result, ask(call, { phase: "post", arguments: call.args, result: seen }).result);
  },
  /** @type {(news: {event: {properties?: {part?: Part}}}) => Promise<void>} */
  event: async ({ event }) => {
    const part = event.properties?.part;
    if (part?.type !== "step-finish") return;
    appendFileSync(String(process.env.METASQUAD_USAGE_FILE), `${JSON.stringify({ tokens: part.tokens, cost: part.cost })}\n`);
  },
});
