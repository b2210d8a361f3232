// Jest's `testRunner`: observes and selects the tests of one file.
const shim = require("./switch.cjs");

/**
 * @param {any} block
 * @returns {string[]}
 */
function listTitles(block) {
  return block.parent ? [...listTitles(block.parent), block.name] : [];
}

/**
 * @param {unknown} globalConfig
 * @param {{ circusRunner: string }} config
 * @param {any} environment
 * @param {unknown} runtime
 * @param {string} file
 * @param {unknown[]} rest
 */
module.exports = (globalConfig, config, environment, runtime, file, ...rest) => {
  shim.installSwitch(environment.global);
  const handleOwnEvent = environment.handleTestEvent?.bind(environment);
  environment.handleTestEvent = (/** @type {any} */ event, /** @type {unknown} */ state) => {
    const { test } = event;
    if (event.name === "test_start") {
      const name = listTitles(test).join(" > ");
      if (shim.isSelected(name)) shim.startTest({ file, name });
      else test.mode = "skip";
    } else if (event.name === "test_skip" || event.name === "test_todo") {
      if (shim.isSelected(listTitles(test).join(" > "))) shim.endTest(true);
    } else if (event.name === "test_done") {
      const retryCount = Number(environment.global[Symbol.for("RETRY_TIMES")] ?? 0);
      if (test.errors.length > 0 && test.invocations > retryCount) shim.reportFailure();
      shim.endTest();
    }
    return handleOwnEvent?.(event, state);
  };
  const circus = require(config.circusRunner);
  return (circus.default ?? circus)(globalConfig, config, environment, runtime, file, ...rest);
};
