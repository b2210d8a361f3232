// Vitest's `runner`: observes and selects the tests of one file.
const { createRequire } = process.getBuiltinModule("node:module");
const require = createRequire(import.meta.url);
// Vitest would evaluate an imported module again for each file.
const shim = require("./switch.cjs");
const distDirectory = process.env.HARMONIA_VITEST_DIST;
const BaseRunner =
  (await import(`${distDirectory}/index.js`)).TestRunner ??
  (await import(`${distDirectory}/runners.js`)).VitestTestRunner;

/**
 * @param {any} task
 * @returns {string}
 */
function formatName(task) {
  return task.suite ? `${formatName(task.suite)} > ${task.name}` : task.name;
}

export default class extends BaseRunner {
  /** @param {unknown} file */
  onCollectStart(file) {
    // Vitest resets only the modules that it has evaluated itself.
    for (const path of Object.keys(require.cache)) {
      const isShared =
        path.startsWith(import.meta.dirname) || /\/node_modules\/|\.node$/.test(path);
      if (!isShared) delete require.cache[path];
    }
    shim.loadRequest();
    shim.installSwitch(globalThis);
    shim.emitEvent("worker", { pid: process.pid });
    return super.onCollectStart?.(file);
  }

  /** @param {any} test */
  onBeforeRunTask(test) {
    if (test.mode === "run" || test.mode === "queued") {
      const name = formatName(test);
      if (shim.isSelected(name)) shim.startTest({ file: test.file.filepath, name });
      else test.mode = "skip";
    }
    return super.onBeforeRunTask(test);
  }

  /** @param {any} test */
  onAfterRunTask(test) {
    if (test.result?.state === "fail") shim.reportFailure();
    shim.endTest(test.result?.state === "skip");
    return super.onAfterRunTask(test);
  }
}
