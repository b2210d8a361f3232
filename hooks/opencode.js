// OpenCode has no command hooks, so this plugin hands its events to git-harmonia and carries out
// the answers. It holds no rule.

import { execFile } from "node:child_process";
import { homedir } from "node:os";
import { delimiter, join } from "node:path";
import process from "node:process";

/** @typedef {{ruling?: "deny", reason?: string, context?: string, notice?: string}} Answer */
/** @typedef {{root: string, agent?: string}} Session */

/** @type {{arguments: string[], folders: string[]}} */
const install = { arguments: ["hook", "opencode"], folders: [] };

const links = [
  join(process.cwd(), ".git", "harmonia-hooks", "bin"),
  join(process.env.HARMONIA_HOME || join(homedir(), ".harmonia"), "bin"),
];
const usual = [".cargo", ".local"].map((name) => join(homedir(), name, "bin"));

/**
 * A missing or broken program gives no answer, so that nobody is blocked by it.
 * @param {object} payload
 * @returns {Promise<Answer>}
 */
function call(payload) {
  const PATH = [...links, process.env.PATH, ...install.folders, ...usual].join(delimiter);
  const options = { env: { ...process.env, PATH }, maxBuffer: 1 << 24 };
  return new Promise((resolve) => {
    const child = execFile("git-harmonia", install.arguments, options, (_, stdout) => {
      try {
        resolve(JSON.parse(stdout));
      } catch {
        resolve({});
      }
    });
    child.stdin?.on("error", () => {}).end(JSON.stringify(payload));
  });
}

/** @type {import("@opencode-ai/plugin").Plugin} */
export const Harmonia = async ({ client, directory }) => {
  /** @type {Map<string, Session>} */
  const sessions = new Map();
  /** The standing context of each session that has started. @type {Map<string, string>} */
  const started = new Map();
  /** Sessions whose next prompt is ours, and starts no new turn. @type {Set<string>} */
  const resumed = new Set();
  /** Sessions that the person interrupted, or that failed. @type {Set<string>} */
  const broken = new Set();

  /** @type {(id: string) => Promise<Session>} */
  const session = async (id) => {
    let known = sessions.get(id);
    if (!known) {
      const parent = (await client.session.get({ path: { id } })).data?.parentID;
      known = { root: parent ? (await session(parent)).root : id };
      sessions.set(id, known);
    }
    return known;
  };

  /** @type {(hook: string, id: string, input?: object, output?: object) => Promise<Answer>} */
  const ask = async (hook, id, input, output) => {
    const payload = { hook, cwd: directory, input: { ...input, sessionID: id }, output };
    const answer = await call({ ...payload, session: await session(id) });
    if (answer.notice) {
      // A notice may list what an acceptance overrides, which takes longer to read than the default.
      const duration = Math.min(60000, 5000 + 30 * answer.notice.length);
      client.tui.showToast({ body: { message: answer.notice, variant: "warning", duration } }).catch(() => {});
    }
    return answer;
  };

  /** @type {(id: string, hook?: string) => Promise<void>} */
  const start = async (id, hook) => {
    if (hook || !started.has(id)) {
      started.set(id, (await ask(hook ?? "session.started", id)).context ?? "");
    }
  };

  /** The prompt that sends an agent back to work, if its stop is refused. */
  const refusal = async (/** @type {string} */ id, /** @type {Answer} */ answer) => {
    if (!answer.reason) return undefined;
    resumed.add(id);
    const parts = [{ type: /** @type {const} */ ("text"), text: answer.reason }];
    return { path: { id }, body: { agent: (await session(id)).agent, parts } };
  };

  return {
    "chat.message": async (input, output) => {
      const id = input.sessionID;
      const known = await session(id);
      known.agent = input.agent ?? output.message.agent;
      broken.delete(id);
      if (resumed.delete(id)) return;
      if (known.root === id) {
        await start(id);
        await ask("chat.message", id);
      } else {
        await start(id, "session.started");
      }
    },
    "experimental.chat.system.transform": async ({ sessionID }, output) => {
      const context = started.get(sessionID ?? "");
      if (context) output.system.push(context);
    },
    "command.execute.before": async (input, output) => {
      await start(input.sessionID);
      const answer = await ask("command.execute.before", input.sessionID, input);
      const said = answer.reason ?? answer.context;
      const text = output.parts.find((part) => part.type === "text");
      if (said && text) text.text = answer.reason ?? `${text.text}\n\n${said}`;
    },
    // Tells an agent's shell from this plugin, which otherwise have the same environment.
    "shell.env": async (_, output) => {
      output.env.HARMONIA_OPENCODE_SHELL = "1";
    },

    "tool.execute.before": async (input, output) => {
      const answer = await ask("tool.execute.before", input.sessionID, input, output);
      if (answer.ruling === "deny") throw new Error(answer.reason);
    },
    "tool.execute.after": async (input, output) => {
      const child = input.tool === "task" && output.metadata?.sessionId;
      let answer = await (child ? ask("task.ended", child) : ask("tool.execute.after", input.sessionID, input));
      const back = child && (await refusal(child, answer));
      if (back) {
        await client.session.prompt(back);
        answer = await ask("task.ended", child);
      }
      if (answer.context) output.output += `\n\n${answer.context}`;
    },
    event: async ({ event }) => {
      if (event.type === "session.error") {
        broken.add(event.properties.sessionID ?? "");
      } else if (event.type === "session.compacted") {
        await start(event.properties.sessionID, event.type);
      } else if (event.type === "session.idle" && !broken.has(event.properties.sessionID)) {
        const id = event.properties.sessionID;
        const back = await refusal(id, await ask(event.type, id));
        if (back) await client.session.promptAsync(back);
      }
    },
  };
};
