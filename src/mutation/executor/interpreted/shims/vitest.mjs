// Keeps Vitest and its transformed modules in memory, and runs test files for each request.
// Usage: vitest.mjs VITEST_SCRIPT [VITEST_ARGUMENT]...
import { EventEmitter } from "node:events";
import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import { pathToFileURL } from "node:url";
import shim from "./switch.cjs";

const distDirectory = `${dirname(realpathSync(process.argv[2]))}/dist`;
Object.assign(process.env, { TEST: "true", VITEST: "true", HARMONIA_VITEST_DIST: distDirectory });
process.env.NODE_ENV ??= "test";
const api = await import(pathToFileURL(`${distDirectory}/node.js`).href);
/** @type {Map<string, any>} */
const idleWorkers = new Map();
let reusesWorkers = true;
/** @type {unknown} */
let lastRequest;

/**
 * Returns a pool worker that stays alive after its test file, and answers the messages that would
 * start and stop it again. Vitest still resets the modules before each file.
 * @param {any} WorkerClass
 * @param {any} options
 */
function createPoolWorker(WorkerClass, options) {
  if (!reusesWorkers) return new WorkerClass(options);
  const key = JSON.stringify([options.project.name, options.environment]);
  const idleWorker = idleWorkers.get(key);
  idleWorkers.delete(key);
  const worker = idleWorker ?? new WorkerClass(options);
  const replies = new EventEmitter();
  /** @type {[string, () => void][]} */
  const listeners = [];
  let isIdle = false;
  const sendReply = (/** @type {string} */ type) =>
    queueMicrotask(() => replies.emit("message", { type, __vitest_worker_response__: true }));
  return {
    name: worker.name,
    cacheFs: worker.cacheFs,
    deserialize: (/** @type {unknown} */ data) => worker.deserialize(data),
    async start() {
      if (idleWorker) return;
      await worker.start();
      worker.on("exit", () => idleWorkers.get(key) === worker && idleWorkers.delete(key));
    },
    on(/** @type {string} */ event, /** @type {() => void} */ listener) {
      listeners.push([event, listener]);
      replies.on(event, listener);
      worker.on(event, listener);
    },
    off: (/** @type {string} */ event, /** @type {() => void} */ listener) =>
      worker.off(event, listener),
    send(/** @type {any} */ message) {
      const type = message.__vitest_worker_request__ && message.type;
      isIdle ||= type === "stop";
      if (type === "stop") sendReply("stopped");
      else if (type === "start" && idleWorker) sendReply("started");
      else worker.send(message);
    },
    async stop() {
      if (!isIdle) return worker.stop();
      for (const [event, listener] of listeners) worker.off(event, listener);
      idleWorkers.set(key, worker);
    },
  };
}

async function stopIdleWorkers() {
  await Promise.all([...idleWorkers.values()].map((worker) => worker.stop()));
  idleWorkers.clear();
}

const { filter, options } = api.parseCLI(["vitest", ...process.argv.slice(3)]);
if (options.exclude) options.cliExclude = options.exclude;
delete options.exclude;
delete options.reporter;
const vitest = await api.createVitest("test", {
  ...options,
  run: true,
  watch: false,
  update: false,
  cache: false,
  ui: false,
  api: false,
  bail: 0,
  silent: true,
  reporters: [{}],
  coverage: { enabled: false },
  typecheck: { enabled: false },
});
for (const { config } of vitest.projects) {
  if (config.runner || config.browser?.enabled)
    throw new Error("the project has a runner of its own");
  config.runner = `${import.meta.dirname}/vitest_runner.mjs`;
  config.isolate = true;
  // Vitest 3 has no pool workers.
  const WorkerClass = { forks: api.ForksPoolWorker, threads: api.ThreadsPoolWorker }[
    String(config.pool)
  ];
  if (WorkerClass) {
    config.pool = "harmonia";
    config.poolRunner = {
      name: config.pool,
      createPoolWorker: createPoolWorker.bind(null, WorkerClass),
    };
  }
}
await (vitest.standalone ?? vitest.init).call(vitest);
/** @type {any[]} */
const specifications = await vitest.getRelevantTestSpecifications(filter);
const files = specifications
  .filter((specification) => specification.pool !== "typescript")
  .sort((left, right) =>
    left.moduleId < right.moduleId ? -1 : Number(left.moduleId > right.moduleId),
  );
// Code that the global setup executes must be reported before the first test file.
await vitest.initializeGlobalSetup?.(files);

await shim.serveFiles(
  files.map((specification) => [specification.moduleId, specification]),
  async (specification, request) => {
    // A fresh survey means that the test files fail if they share a worker.
    if (request.is_fresh && request.is_survey) reusesWorkers = false;
    if (request.is_fresh && request !== lastRequest) await stopIdleWorkers();
    lastRequest = request;
    const { unhandledErrors } = await vitest.runTestSpecifications([specification]);
    const file = vitest.state
      .getFiles([specification.moduleId])
      .find((/** @type {any} */ task) => (task.projectName ?? "") === specification.project.name);
    if (file?.result?.state === "fail")
      shim.reportFailure(file.tasks.length > 0 ? "failure" : "load_error");
    else if (unhandledErrors.length > 0 && !vitest.config.dangerouslyIgnoreUnhandledErrors)
      shim.reportFailure();
  },
);
await stopIdleWorkers();
await vitest.close();
process.exit(0);
