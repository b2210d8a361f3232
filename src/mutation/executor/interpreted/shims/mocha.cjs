// Preloaded into Mocha: loads the test files once, and runs them again for each request.
const { realpathSync } = require("node:fs");
const { createRequire } = require("node:module");

/** @param {string} script */
function patchMocha(script) {
  const shim = require("./switch.cjs");
  const exported = createRequire(script)(script.replace(/\/(bin|lib)\/(cli\/)?[^/]+$/, ""));
  const { prototype } = exported.default ?? exported;
  const { run } = prototype;
  const { exit } = process;

  /** @param {any} runner */
  function Reporter(runner) {
    runner.on("test", (/** @type {any} */ test) =>
      shim.startTest({ file: test.file ?? "", name: test.fullTitle() }),
    );
    runner.on("test end", (/** @type {any} */ test) => shim.endTest(test.isPending()));
    runner.on("fail", () => shim.reportFailure());
  }

  prototype.parallelMode = function () {
    return this;
  };
  prototype.run = async function () {
    if (this.loadFilesAsync && !this._lazyLoadFiles) await this.loadFilesAsync();
    process.env.HARMONIA_MUTATION_NESTED = "1";
    const isReusable = Boolean(this.cleanReferencesAfterRun?.(false));
    this.reporter(Reporter);
    await shim.serveRequests(async (request) => {
      this.bail(!request.is_survey);
      if (request.tests)
        Object.assign(this.options, { grep: { test: shim.isSelected }, invert: false });
      await new Promise((resolve) => run.call(this, resolve));
    }, isReusable);
    exit(0);
  };
}

// Mocha starts a second process if it has options for Node.js. Tests may start Mocha too.
const script = process.argv[1] ?? "";
if (
  /mocha(\.js)?$|mocha\/lib\/cli(\/cli(\.c?js)?)?$/.test(script) &&
  !process.env.HARMONIA_MUTATION_NESTED
) {
  patchMocha(realpathSync(require.resolve(script)));
}
