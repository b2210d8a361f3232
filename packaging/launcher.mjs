#!/usr/bin/env node
// Starts the native executable in this platform's package. Hooks call that executable directly.

import { spawnSync } from "node:child_process";
import { createRequire } from "node:module";
import process from "node:process";

const INDETERMINATE_EXIT_CODE = 3;
const isWindows = process.platform === "win32";
const packageName = `git-harmonia-${process.platform}-${process.arch}`;

/** @returns {string} */
function findExecutable() {
  try {
    return createRequire(import.meta.url).resolve(`${packageName}/bin/git-harmonia${isWindows ? ".exe" : ""}`);
  } catch {
    console.error(`error: the package ${packageName}, which contains the executable, is not installed`);
    console.error("hint: install git-harmonia again, with its optional dependencies");
    return process.exit(INDETERMINATE_EXIT_CODE);
  }
}

const executable = findExecutable();
const args = process.argv.slice(2);
if (!isWindows) process.execve?.(executable, [executable, ...args]);
const result = spawnSync(executable, args, { stdio: "inherit" });
if (result.error) throw result.error;
process.exit(result.status ?? INDETERMINATE_EXIT_CODE);
