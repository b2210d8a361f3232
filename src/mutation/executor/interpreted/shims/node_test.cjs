// Runs each requested test file in a process of its own, as `node --test` does.
// Usage: node_test.cjs NODE_OPTIONS_AS_JSON [GLOB]...
const { globSync, statSync } = require("node:fs");
const { basename, resolve } = require("node:path");
const { run } = require("node:test");
const shim = require("./switch.cjs");

const [optionsJson, ...globPatterns] = process.argv.slice(2);
const execArgv = ["--require", require.resolve("./switch.cjs"), ...JSON.parse(optionsJson)];

const DEFAULT_PATTERN = "**/{test,test/**/*,test-*,*[._-]test}.{js,mjs,cjs,ts,mts,cts}";

/** Returns the files that `node --test` would run. It has no option that lists them. */
function listFiles() {
  const patterns = (globPatterns.length > 0 ? globPatterns : ["."]).map((pattern) =>
    statSync(pattern, { throwIfNoEntry: false })?.isDirectory()
      ? `${pattern}/${DEFAULT_PATTERN}`
      : pattern,
  );
  const paths = globSync(patterns, { exclude: (path) => basename(path) === "node_modules" });
  return paths.sort().map((path) => resolve(path));
}

/** @param {string} file */
async function runFile(file) {
  const controller = new AbortController();
  let hasStartedTests = false;
  shim.startTest({ file, name: file });
  for await (const { type, data } of run({ files: [file], execArgv, signal: controller.signal })) {
    if (type === "test:dequeue") hasStartedTests ||= data.name !== file;
    // A file may also make assertions outside any test.
    if (type === "test:stderr") hasStartedTests ||= data.message.includes("AssertionError");
    if (type === "test:fail" && data.todo === undefined && !controller.signal.aborted) {
      shim.reportFailure(hasStartedTests ? "failure" : "load_error");
      controller.abort();
    }
  }
  shim.endTest();
}

shim
  .serveFiles(
    listFiles().map((file) => [file, file]),
    runFile,
  )
  .then(() => process.exit(0));
