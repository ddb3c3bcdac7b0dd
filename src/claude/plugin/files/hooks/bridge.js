// crew's bridge: runs inside Claude Code, reports turns and exact figures, and carries out four fixed commands.
// `claude::bridge` is the other end.

/** @typedef {import('claude-code').EngineInterface} Engine */
/** @typedef {{id: number, verb: 'stop' | 'send' | 'prompt' | 'interrupt' | 'reply', agent?: string, text?: string, refusal?: string}} Command */

/** @type {{program: string, socket: string, hasWorkflows: boolean, movesWorktreesToHead: boolean, metersEachStep: boolean}} */
const LINK = /* crew fills this in */ {};
/** @type {number} The most that can be sent to a child at once is 4 MiB, and a character takes up to three bytes. */
const LONGEST_LINE = 1_300_000;
/** @type {number} In the middle of a turn. Meanwhile the transcripts have all but the side requests. */
const FIGURES_EVERY_MS = 1000;

/** @type {import('claude-code').Child | undefined} The process that does the work of `crew hook` for the mod. */
let hookRelay;
/** @type {Map<number, (output: string) => void>} */
const waitingHooks = new Map();
/** @type {number} */
let hooksSent = 0;

/** @type {import('claude-code').ToolSpec} crew checks each call itself, because Claude Code doesn't enforce the schema. */
const REPORT_TOOL = {
  name: "report",
  description: "QA and judges only: give your verdict on a task.",
  isDeferred: false,
  inputSchema: {
    type: "object",
    required: ["task", "verdict"],
    properties: {
      task: { type: "string" },
      verdict: { enum: ["PASS", "FAIL", "BLOCKED"] },
      criteria: listOf({ criterion: { type: "string" }, met: { type: "boolean" }, observed: { type: "string" } }),
      findings: listOf({ place: { type: "string" }, text: { type: "string" }, critical: { type: "boolean" } }),
    },
  },
};
/** @type {Map<number, (refusal?: string) => void>} */
const waitingFilings = new Map();
/** @type {number} */
let filingsSent = 0;

/** @param {object} properties @returns {object} */
function listOf(properties) {
  return { type: "array", items: { type: "object", properties } };
}

/** @type {import('claude-code').Child | undefined} */
let pipe;
/** @type {string | undefined} */
let leadTurn;
/** @type {(() => void)[]} */
const waitingForTurnsEnd = [];
/** @type {Map<string, string | undefined>} The commands that went on in the background, and whose each is. */
const backgroundCommands = new Map();
/** @type {number} Claude Code's counts start over whenever the session is swapped. */
let swaps = 0;
/** @type {string | undefined} Until the next session has a turn, the counts may still be this one's. */
let endedSession;
/** @type {number} */
let figuresReportedAt = 0;

/** @param {Engine} $ @param {object} message @returns {Promise<void>} */
async function report($, message) {
  try {
    if (pipe) await $.process.send({ token: pipe, text: JSON.stringify({ at: Date.now(), ...message }) + "\n" });
  } catch {
    // crew is gone. The team must not notice.
  }
}

/** @param {Engine} $ @returns {Promise<void>} */
async function reportFigures($) {
  if (!pipe || endedSession) return;
  figuresReportedAt = Date.now();
  const swapsBefore = swaps;
  const [session, usage, agents] = await Promise.all([$.session.id(), $.session.usage(), $.agent.list()]);
  if (swaps !== swapsBefore) return;
  await report($, {
    kind: "figures",
    epoch: `${swaps}/${session}`,
    session,
    cost: usage.cost,
    window: usage.context.window,
    limits: usage.rateLimits,
    agents: agents.map(({ id, status, contextWindowSize, cost, usage }) => ({ id, status, window: contextWindowSize, cost, usage })),
  });
}

/** @param {Engine} $ @param {string} text @returns {Promise<string | undefined>} Why it failed, if it did. */
async function prompt($, text) {
  const [, command, args] = text.match(/^\s*\/(\S*)\s*(.*)$/s) ?? [];
  if (command !== undefined && (await $.command.list()).some(({ name }) => name === command)) {
    await $.command.run({ command, args });
    return undefined;
  }
  // Claude Code takes no other prompt that begins with a slash, as a path does.
  return (await $.prompt.submit({ text: command === undefined ? text : `> ${text}`, asUser: true })).drop;
}

/** @param {Engine} $ @returns {Promise<void>} A command that is running moves to the background. */
async function interrupt($) {
  if (!leadTurn) return;
  const ended = new Promise((resolve) => waitingForTurnsEnd.push(resolve));
  await $.turn.abort({ turnId: leadTurn });
  await ended;
}

/** @param {Engine} $ @param {string | undefined} agent @returns {Promise<string | undefined>} Why it failed, if it did. */
async function stop($, agent) {
  // A stopped teammate drops off the list, and its figures with it.
  await reportFigures($);
  const answer = agent ? await $.tool.call({ tool: "TaskStop", task_id: agent }) : await interrupt($).catch(() => {});
  for (const [id, owner] of [...backgroundCommands]) {
    // This fails for one that has ended by itself.
    if (owner === agent && backgroundCommands.delete(id)) await $.tool.call({ tool: "TaskStop", task_id: id }).catch(() => {});
  }
  return answer?.deny ?? (answer?.isError ? answer.text : undefined);
}

/** @param {Engine} $ @param {Command} command @returns {Promise<string | undefined>} Why it failed, if it did. */
async function carryOut($, { verb, agent, text }) {
  switch (verb) {
    case "stop":
      return stop($, agent);
    case "send":
      return (await $.session.send({ to: agent, text })).reason;
    case "prompt":
      return prompt($, text);
    case "interrupt":
      return interrupt($);
    default:
      return `the bridge has no command ${verb}`;
  }
}

/** @param {Engine} $ @param {Command} command @returns {Promise<void>} */
async function answer($, command) {
  if (command.verb === "reply") return waitingFilings.get(command.id)?.(command.refusal);
  const error = await carryOut($, command).catch(String);
  await report($, { kind: "done", id: command.id, error });
  await reportFigures($);
}

/** @param {Engine} $ @param {import('claude-code').Child} token @param {(line: string) => void} take */
async function readLines($, token, take) {
  let unfinished = "";
  for (let piece = await $.process.read({ token }); !piece.exit; piece = await $.process.read({ token })) {
    if (piece.stream !== "stdout") continue;
    const lines = (unfinished + piece.text).split("\n");
    unfinished = lines.pop();
    lines.forEach(take);
  }
}

/** @param {Engine} $ @returns {Promise<void>} */
async function serve($) {
  const { token } = await $.process.open({ argv: [LINK.program, "internal-bridge", LINK.socket] });
  pipe = token;
  await reportFigures($);
  // Not awaited: a prompt waits for as long as the lead is busy, and a stop must not wait behind it.
  await readLines($, token, (line) => answer($, JSON.parse(line)).catch(() => {}));
}

/** @param {Engine} $ @returns {Promise<void>} */
async function relayHooks($) {
  const argv = [LINK.program, "internal-hooks", LINK.socket];
  const { token } = await $.process.open({ argv, env: await $.process.hookEnv() });
  hookRelay = token;
  await readLines($, token, (line) => {
    const space = line.indexOf(" ");
    waitingHooks.get(Number(line.slice(0, space)))?.(line.slice(space + 1));
  });
}

/** @param {Engine} $ @param {object} payload @returns {Promise<string>} What `crew hook` prints for it. */
async function hook($, payload) {
  const text = JSON.stringify(payload);
  if (!hookRelay || text.length > LONGEST_LINE) {
    const init = { stdin: text, env: await $.process.hookEnv() };
    return (await $.process.run([LINK.program, "hook", LINK.socket], init)).stdout.trim();
  }
  const id = hooksSent++;
  try {
    const output = new Promise((resolve) => waitingHooks.set(id, resolve));
    await $.process.send({ token: hookRelay, text: `${id} ${text}\n` });
    return await output;
  } finally {
    waitingHooks.delete(id);
  }
}

/** @type {import('claude-code').Register} */
export function register(on) {
  on("session.start", async ($, event, next) => {
    serve($).catch(() => {}).finally(() => {
      pipe = undefined;
      waitingFilings.forEach((resolve) => resolve("crew can't be reached; give the report in your reply"));
    });
    if (LINK.hasWorkflows) await $.tool.register(REPORT_TOOL).catch(() => {});
    relayHooks($).catch(() => {}).finally(() => {
      hookRelay = undefined;
      waitingHooks.forEach((resolve) => resolve(""));
    });
    return next(event);
  });

  // A call that passes through here is slower, even if nothing is done with it.
  on("classic.PostToolUse", { tool_name: /^(?!(Read|Grep|Glob)$)/ }, async ($, event, next) => {
    const command = event.tool_name === "Monitor" ? event.tool_response?.taskId : event.tool_response?.backgroundTaskId;
    if (command) backgroundCommands.set(command, event.agent_id);
    if (Date.now() - figuresReportedAt > FIGURES_EVERY_MS) reportFigures($).catch(() => {});
    if (event.tool_name !== "Bash") return next(event);
    const [output, result] = await Promise.all([hook($, event).catch(() => ""), next(event)]);
    const words = output && JSON.parse(output).hookSpecificOutput?.additionalContext;
    return words ? { ...result, additionalContext: [...(result.additionalContext ?? []), words] } : result;
  });

  on("tool.call", { tool: "mcp__crew__report" }, async ($, { agentId, task, verdict, criteria, findings }) => {
    if (!pipe) return { deny: "crew can't be reached; give the report in your reply." };
    const id = filingsSent++;
    const reply = new Promise((resolve) => waitingFilings.set(id, resolve));
    await report($, { kind: "filed", id, agent: agentId, input: { task, verdict, criteria, findings } });
    const refusal = await reply.finally(() => waitingFilings.delete(id));
    return refusal ? { deny: `crew did not take this report: ${refusal}.` } : { result: "Recorded, and crew saves it. Reply with only a line for each verdict." };
  });

  if (LINK.movesWorktreesToHead) {
    on("vcs.isolate", { for: "agent", base: "fresh" }, async ($, event, next) => {
      const copy = await next(event);
      if (copy.vcs !== "git") return copy;
      const revision = (await $.process.run(["git", "-C", event.from, "rev-parse", "HEAD"])).stdout.trim();
      const moved = await $.process.run(["git", "-C", copy.path, "reset", "--quiet", "--keep", revision]);
      return moved.exitCode === 0 ? { ...copy, revision } : copy;
    });
  }

  on("tool.judge", async ($, event, next) => {
    const ruling = await next(event);
    if (ruling.decision !== "allow") await report($, { kind: "flagged", call: event.tool_use_id, reason: ruling.reason ?? "" });
    return ruling;
  });

  on("agent.report", async ($, event, next) => {
    const delivered = await next(event);
    if (delivered.review === "flagged") await report($, { kind: "warned", agent: event.agentId, warning: delivered.warning ?? "" });
    return delivered;
  });

  on("prompt.submit", async ($, event, next) => {
    // The second is Remote Control.
    if (["composer", "bridge"].includes(event.origin.kind)) await report($, { kind: "prompted" });
    return next(event);
  });

  on("turn.start", async ($, event, next) => {
    if (!event.agentId) leadTurn = event.turnId;
    if (endedSession && (!event.agentId || (await $.session.id()) !== endedSession)) endedSession = undefined;
    await report($, { kind: "began", agent: event.agentId, text: event.text.slice(0, 65536) });
    await reportFigures($);
    return next(event);
  });
  // Every piece of every response passes through this hook, which costs as much as the gate does.
  if (LINK.metersEachStep) {
    on("turn.step", async function* ($, event, next) {
      const response = yield* next(event);
      reportFigures($).catch(() => {});
      return response;
    });
  }
  on("turn.complete", async ($, event, next) => {
    if (event.turnId === leadTurn) {
      leadTurn = undefined;
      waitingForTurnsEnd.splice(0).forEach((resolve) => resolve());
    }
    await report($, { kind: "ended", agent: event.agentId, reason: event.reason });
    await reportFigures($);
    return next(event);
  });
  on("session.state", async ($, event, next) => {
    reportFigures($).catch(() => {});
    return next(event);
  });
  on("session.measure", async ($, event, next) => {
    if (event.changed.includes("rateLimits")) reportFigures($).catch(() => {});
    return next(event);
  });
  on("prompt.suggest", async ($, event, next) => {
    reportFigures($).catch(() => {});
    return next(event);
  });
  on("session.end", async ($, event, next) => {
    await reportFigures($);
    swaps += 1;
    endedSession = event.sessionId;
    return next(event);
  });
}
