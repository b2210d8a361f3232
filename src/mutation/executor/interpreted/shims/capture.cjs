// Reports the command line of a test runner instead of running it. See `capture.rs`.
const fs = require("node:fs");
const path = require("node:path");
const { isMainThread } = require("node:worker_threads");

function findRunner() {
  if (process.execArgv.includes("--test")) return "node";
  const script = process.argv[1];
  if (!script || !fs.existsSync(script)) return undefined;
  if (process.argv.some((word) => /^--(version|help|clearCache|showConfig)$/.test(word)))
    return undefined;
  const pattern =
    /\/(?:(vitest)\/vitest|(jest)(?:-cli)?\/bin\/jest|(mocha)\/bin\/_?mocha)(?:\.m?js)?$/;
  return pattern.exec(fs.realpathSync(script))?.slice(1).find(Boolean);
}

const runner = isMainThread && findRunner();
if (runner) {
  const command = {
    runner,
    program: process.execPath,
    options: process.execArgv,
    arguments: process.argv.slice(1),
    directory: process.cwd(),
    variables: process.env,
  };
  const file = path.join(__dirname, `${process.pid}.command`);
  // The variables may contain credentials.
  fs.writeFileSync(`${file}.part`, JSON.stringify(command), { mode: 0o600 });
  fs.renameSync(`${file}.part`, file);
  while (fs.existsSync(file)) {
    process.kill(Number(process.env.HARMONIA_MUTATION_OWNER), 0);
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 20);
  }
  process.exit(0);
}
