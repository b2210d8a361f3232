// Preloaded into Jest, where it collects the test files, and then loaded as the reporter that runs
// them for each request. A reporter finishes before the global teardown.
const { realpathSync } = require("node:fs");
const { createRequire } = require("node:module");
const shim = require("./switch.cjs");

// A strict package manager resolves each package only from its dependents.
const runnerPath = ["jest-cli", "@jest/core", "jest-runner"].reduce(
  (dependent, name) => createRequire(dependent).resolve(name),
  realpathSync(process.argv[1]),
);
const TestRunner = require(runnerPath).default;
const { runTests } = TestRunner.prototype;
/** @type {[string, () => Promise<void>][]} */
const files = [];

/** @param {any} config */
function adaptConfig(config) {
  if (!config.testRunner.includes("jest-circus"))
    throw new Error(`${config.testRunner} is not jest-circus`);
  // A mutant's type may differ from the original's.
  const transform = config.transform.map(
    (/** @type {[string, string, object]} */ [pattern, path, options]) => [
      pattern,
      path,
      /ts-jest|jest-preset-angular/.test(path) ? { ...options, diagnostics: false } : options,
    ],
  );
  return {
    ...config,
    transform,
    circusRunner: config.testRunner,
    testRunner: require.resolve("./jest_circus.cjs"),
  };
}

/** @param {any[]} tests */
TestRunner.prototype.runTests = async function (tests) {
  const globalConfig = {
    ...this._globalConfig,
    collectCoverage: false,
    silent: true,
    updateSnapshot: "none",
  };
  const runner = new TestRunner(globalConfig, this._context);
  runner.on("test-file-failure", () => shim.reportFailure("load_error"));
  runner.on("test-file-success", (/** @type {any[]} */ [, result]) => {
    if (result.numFailingTests > 0 || result.testExecError) shim.reportFailure();
  });
  const context = { ...tests[0].context, config: adaptConfig(tests[0].context.config) };
  for (const test of tests) {
    const watcher = { isInterrupted: () => false };
    files.push([
      test.path,
      () => runTests.call(runner, [{ ...test, context }], watcher, { serial: true }),
    ]);
  }
};

module.exports = class {
  /** @param {{ globalTeardown?: string }} globalConfig */
  constructor(globalConfig) {
    this.hasTeardown = Boolean(globalConfig.globalTeardown);
  }

  async onRunComplete() {
    // Tests may parse or pass on the command line. A worker of Jest has no arguments either.
    process.argv.length = 2;
    process.execArgv.splice(-2);
    files.sort(([left], [right]) => (left < right ? -1 : Number(left > right)));
    await shim.serveFiles(files, (runFile) => runFile());
    if (!this.hasTeardown) process.exit(0);
  }
};
