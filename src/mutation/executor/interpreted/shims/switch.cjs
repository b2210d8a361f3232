// Defines `__harmoniaSwitch`, which instrumented modules call in any process. See `channel.rs`.
// Tests may mock any of these functions later.
const { existsSync, openSync, readFileSync, rmSync, writeSync } = require("node:fs");
const { setTimeout } = require("node:timers");
const { stringify } = JSON;
const readClock = performance.now.bind(performance);

/**
 * @typedef {{ file: string, name: string }} Test
 * @typedef {{ mutant: number | null, tests: Test[] | null, is_survey: boolean, is_fresh: boolean }} Request
 */

const { HARMONIA_MUTATION_SIGNAL, HARMONIA_MUTATION_OWNER } = process.env;

const events = openSync(`${__dirname}/events`, "a");
/** @type {Request} */
let request;
/** @type {boolean[]} */
let reportedProbes = [];
/** @type {Set<string>} */
let selectedNames;
/** @type {Set<string> | undefined} */
let knownNames;
let hasFailure = false;
let testStartTime = 0;

/** @param {string} name */
function readJson(name) {
  return JSON.parse(readFileSync(`${__dirname}/${name}`, "utf8"));
}

/** @param {string} event */
function emitEvent(event, fields = {}) {
  writeSync(events, `${stringify({ event, ...fields })}\n`);
}

/**
 * Emits `event`, after which a survey reports each probe again.
 * @param {string} event
 */
function startScope(event, fields = {}) {
  if (request.is_survey) reportedProbes = [];
  emitEvent(event, fields);
}

function loadRequest() {
  request = readJson("request.json");
  selectedNames = new Set(request.tests?.map((test) => test.name));
  if (request.tests) knownNames ??= new Set(readJson("names.json"));
  reportedProbes = [];
  hasFailure = false;
}

/** @param {number} probe */
function isActive(probe) {
  if (!reportedProbes[probe]) {
    reportedProbes[probe] = true;
    emitEvent("hit", { probe });
  }
  return probe === request.mutant;
}

function shouldStop() {
  return hasFailure && !request.is_survey;
}

/**
 * Returns whether the test `name` is to run. A name that differs between runs is always selected.
 * @param {string} name
 */
function isSelected(name) {
  return !shouldStop() && (!request.tests || selectedNames.has(name) || !knownNames?.has(name));
}

/** @param {"failure" | "load_error"} event */
function reportFailure(event = "failure") {
  hasFailure = true;
  emitEvent(event);
}

/** @param {Test} test */
function startTest(test) {
  startScope("test_start", test);
  testStartTime = readClock();
}

function endTest(isSkipped = false) {
  startScope("test_end", { is_skipped: isSkipped, seconds: (readClock() - testStartTime) / 1000 });
}

/**
 * Calls `runRequest` for each request, until there is none.
 * @param {(request: Request) => Promise<void>} runRequest
 */
async function serveRequests(runRequest, isReusable = true) {
  const signalPath = String(HARMONIA_MUTATION_SIGNAL);
  emitEvent("ready", { is_reusable: isReusable });
  for (;;) {
    for (let pollCount = 0; !existsSync(signalPath); pollCount++) {
      process.kill(Number(HARMONIA_MUTATION_OWNER), 0);
      await new Promise((resolve) => setTimeout(resolve, pollCount < 1000 ? 1 : 20));
    }
    if (readFileSync(signalPath).length === 0) return;
    rmSync(signalPath);
    loadRequest();
    await runRequest(request);
    emitEvent("completed");
    emitEvent("idle");
  }
}

/**
 * Serves a runner that loads the modules again for each test file.
 * @template Item
 * @param {[string, Item][]} files Each test file's path, with the argument for `runFile`.
 * @param {(item: Item, request: Request) => Promise<void>} runFile
 */
function serveFiles(files, runFile) {
  return serveRequests(async () => {
    for (const path of new Set(
      request.tests?.map((test) => test.file) ?? files.map(([file]) => file),
    )) {
      for (const [, item] of files.filter(([file]) => file === path)) {
        if (shouldStop()) return;
        startScope("file_start", { file: path });
        await runFile(item, request);
      }
    }
  });
}

/**
 * Makes the switch available to the modules of the realm `target`.
 * @param {object} target
 */
function installSwitch(target) {
  Object.defineProperty(target, "__harmoniaSwitch", { value: isActive, configurable: true });
}

loadRequest();
installSwitch(globalThis);
module.exports = {
  emitEvent,
  endTest,
  installSwitch,
  isActive,
  isSelected,
  loadRequest,
  reportFailure,
  serveFiles,
  serveRequests,
  startTest,
};
