#!/usr/bin/env node
// Starts the binary from the package that npm chose for this machine.
"use strict";

const { spawn } = require("node:child_process");
const { signals } = require("node:os").constants;

/**
 * @param {string} message
 * @returns {never}
 */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

function findBinary() {
  const name = `patch-desk-${process.platform}-${process.arch}`;
  try {
    return require.resolve(`${name}/patch-desk`);
  } catch {
    return fail(
      `the package ${name} is not installed. Install it too, or allow optional dependencies.\n` +
        "There are packages for Linux with glibc and for macOS, on x64 and arm64. On Windows, use WSL 2.",
    );
  }
}

const child = spawn(findBinary(), process.argv.slice(2), { stdio: "inherit" });
// The binary seals its dossier before it stops, so the launcher waits for it.
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) {
  process.on(signal, () => child.kill(signal));
}
child.on("error", (error) => fail(`cannot start Patch Desk: ${error.message}`));
child.on("exit", (code, signal) => process.exit(signal ? 128 + signals[signal] : code));
