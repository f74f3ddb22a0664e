// Writes a report: one JSON object a line, as src/ecosystem/format/records.rs reads it.
"use strict";

// Taken now, because tests replace them.
const { existsSync, openSync, readFileSync, writeFileSync, writeSync } = require("fs");
const { stringify } = JSON;
const path = require("path");

const exchange = path.dirname(__dirname);

/**
 * @typedef {object} Test
 * @property {string} [scope] The file that was run. With no name, the entry is for the whole file.
 * @property {string} [name]
 * @property {string} [file]
 * @property {number} [line]
 * @property {"passed" | "failed" | "error" | "skipped" | "expected-failure"} outcome
 * @property {string} [output]
 * @property {boolean} [failed] An expected failure ran and did fail.
 * @property {boolean} [retried] It failed before the runner tried it again.
 */

/** Whether this process may still report: no runner above it or in it has begun to. */
function unclaimed() {
  return process.env.PATCH_DESK_EXCHANGE !== undefined;
}

/** Takes every hook out of the environment, so that a runner which tests start is left alone. */
function unhook() {
  const { env } = process;
  for (const line of readFileSync(path.join(exchange, "variables"), "utf8").split("\n")) {
    const [name, separator, ...entry] = line.split("\t");
    if (!name) continue;
    const added = separator + entry.join("\t") + separator;
    let rest = separator + (env[name] || "") + separator;
    while (rest.includes(added)) rest = rest.replace(added, separator);
    if (rest.length > 2) env[name] = rest.slice(1, -1);
    else delete env[name];
  }
  delete env.PATCH_DESK_EXCHANGE;
  delete env.PATCH_DESK_SHIM;
}

/**
 * Lets a command's later steps run. Runners set their exit code as late as they can, so this comes
 * after every listener.
 * @param {() => boolean} hasFailure
 */
function exitWithSuccessIf(hasFailure) {
  const own = /** @type {any} */ (process);
  const { emit, reallyExit } = own;
  /** @param {unknown} code */
  const hides = (code) => {
    if (!code || !hasFailure()) return false;
    writeFileSync(path.join(exchange, "went-on"), "");
    return true;
  };
  own.emit = function (/** @type {string} */ event) {
    const handled = emit.apply(this, arguments);
    if (event === "exit" && hides(own.exitCode)) own.exitCode = 0;
    return handled;
  };
  own.reallyExit = (/** @type {number} */ code) => reallyExit.call(own, hides(code) ? 0 : code);
}

/**
 * Opens the next report for a runner.
 * @param {string} runner
 * @returns {(text: string) => void} Appends to it.
 */
function claim(runner) {
  unhook();
  for (let number = 1; ; number++) {
    try {
      const file = openSync(path.join(exchange, `report-${number}-${runner}`), "wx");
      let hasFailure = false;
      if (existsSync(path.join(exchange, "go-on"))) exitWithSuccessIf(() => hasFailure);
      return (text) => {
        hasFailure = hasFailure || /"outcome":"(failed|error)"|^not ok (?!.*# TODO)/m.test(text);
        writeSync(file, text);
      };
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== "EEXIST") throw error;
    }
  }
}

/**
 * The host keeps far less of each end, so it sees a secret whole before it masks and cuts.
 * @param {string} text
 */
function bothEnds(text) {
  return text.length > 20000 ? `${text.slice(0, 10000)}\n…\n${text.slice(-10000)}` : text;
}

class Recorder {
  /** @param {(text: string) => void} write */
  constructor(write) {
    this.write = write;
    this.count = 0;
  }

  /** @param {Test} test */
  test(test) {
    this.count++;
    this.record({ ...test, type: "test", output: bothEnds(test.output || "") });
  }

  /**
   * @param {string} [problem] Completes a sentence that starts with the runner's name.
   * @param {boolean} [isolated] Whether each file of tests has loaded every module afresh.
   */
  end(problem, isolated) {
    this.record({ type: "end", tests: this.count, problem, isolated });
  }

  /** @param {object} fields */
  record(fields) {
    // Half a surrogate pair is not valid in the reader's strings.
    const line = stringify(fields, (_, value) =>
      typeof value === "string" ? value.replace(/\p{Surrogate}/gu, "\ufffd") : value,
    );
    this.write(`${line}\n`);
  }
}

/** @param {any} error */
function describe(error) {
  if (error === undefined || error === null) return "";
  const message = String(error.message || (typeof error === "object" ? "" : error));
  const stack = typeof error.stack === "string" ? error.stack : "";
  return stack.includes(message) ? stack : `${message}\n${stack}`;
}

/** The files that a rerun needs, relative to the repository. Empty for all. */
function onlyFiles() {
  try {
    return readFileSync(path.join(exchange, "only.node"), "utf8").split("\n").filter(Boolean);
  } catch {
    return [];
  }
}

/** Whether the tests run with probes or a mutant, so that coverage has no say. */
function isMarking() {
  return existsSync(path.join(exchange, "marking"));
}

module.exports = { Recorder, bothEnds, claim, describe, exchange, isMarking, onlyFiles, unclaimed };
