// Makes vitest run once, with one more reporter.
"use strict";

const path = require("path");
const { Recorder, claim, describe, isMarking, onlyFiles } = require("./report.cjs");

/** The reporter is loaded by vitest's own module loader, and finds its instance here. */
const SHARED = Symbol.for("patch-desk.vitest");

/** @param {any} task */
function errorsOf(task) {
  return ((task.result && task.result.errors) || []).map(describe).join("\n");
}

/**
 * @param {any} task
 * @returns {import("./report.cjs").Test["outcome"] | undefined} Nothing if it never finished.
 */
function outcomeOf(task) {
  const state = task.mode === "run" || task.mode === "only" ? task.result?.state : task.mode;
  if (state === "todo" || (task.fails && state !== "skip")) return "expected-failure";
  return /** @type {any} */ ({ pass: "passed", fail: "failed", skip: "skipped" })[state];
}

class Reporter {
  /** @param {Recorder} report */
  constructor(report) {
    this.report = report;
    this.unfinished = 0;
    this.ended = false;
  }

  /** @param {any} vitest */
  onInit(vitest) {
    for (const { config } of [vitest, ...(vitest.projects || [])]) {
      Object.assign(config, { bail: 0, includeTaskLocation: true });
    }
  }

  /** @type {(modules: any[], errors: unknown[]) => void} From vitest 3. */
  onTestRunEnd(modules, errors) {
    this.onFinished(modules.map((module) => module.task), errors);
  }

  /** @type {(files?: any[], errors?: unknown[]) => void} Until vitest 3. */
  onFinished(files = [], errors = []) {
    if (this.ended) return;
    this.ended = true;
    for (const task of files) {
      const file = task.filepath;
      const output = errorsOf(task);
      if (output) this.report.test({ scope: file, file, outcome: "error", output });
      this.walk(task, file, task.projectName ? `[${task.projectName}] ` : "");
    }
    if (errors.length > 0) {
      const output = errors.map(describe).join("\n");
      this.report.test({ name: "Unhandled errors", outcome: "failed", output });
    }
    this.report.end(this.unfinished ? `left ${this.unfinished} of its tests unfinished` : undefined);
  }

  /** @type {(suite: any, file: string, prefix: string) => void} */
  walk(suite, file, prefix) {
    for (const task of suite.tasks || []) {
      const name = prefix + task.name;
      const test = { scope: file, name, file, line: task.location?.line, output: errorsOf(task) };
      if (task.type === "suite") {
        if (test.output) this.report.test({ ...test, outcome: "error" });
        this.walk(task, file, `${name} > `);
        continue;
      }
      const outcome = outcomeOf(task);
      const failed = task.fails && task.result?.state === "pass";
      const retried = task.result?.retryCount > 0;
      if (outcome) this.report.test({ ...test, outcome, failed, retried });
      else this.unfinished++;
    }
  }
}

function hook() {
  const given = process.argv.slice(2);
  const other = /^(bench|list|init|typecheck|complete)$/.test(given[0] || "");
  if (other || given.some((word) => /^(-h|--help|-v|--version)$/.test(word))) return;
  /** @type {any} */ (globalThis)[SHARED] = new Reporter(new Recorder(claim("vitest")));

  const unwanted = isMarking() ? /^--(coverage|typecheck)($|=|\.\w+(=|$))/ : /^$/;
  const words = given.filter((word) => !/^(-w|--watch(=.*)?|--run|--ui)$/.test(word) && !unwanted.test(word));
  if (/^(run|watch|dev)$/.test(words[0] || "")) words.shift();
  const command = words[0] === "related" ? words.splice(0, 1) : [];
  const added = [`--reporter=${path.join(__dirname, "vitest-reporter.mjs")}`];
  if (!words.some((word) => word.startsWith("--reporter"))) added.push("--reporter=default");
  // Vitest matches a filter against the path from its own root, which the file's name is part of.
  const narrow = command.length === 0 && !words.some((word) => /^--(coverage|shard)/.test(word));
  const filters = narrow ? onlyFiles().map((file) => path.basename(file)) : [];
  if (filters.length > 0 || isMarking()) added.push("--coverage.enabled=false");
  if (isMarking()) added.push("--typecheck.enabled=false");
  if (filters.length > 0 && !words.some((word) => /^--pass-?with/i.test(word))) {
    added.push("--passWithNoTests=true");
  }
  process.argv.splice(2, Infinity, ...command, ...filters, ...added, "--run=true", ...words);
}

module.exports = { hook };
