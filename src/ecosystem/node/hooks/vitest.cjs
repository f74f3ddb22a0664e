// Makes vitest run once, or once for each of the host's orders, with one more reporter.
"use strict";

const path = require("path");
const loaded = require("./loaded.cjs");
const { Recorder, claim, describe, exchange, isMarking, onlyFiles } = require("./report.cjs");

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

/** Vitest matches a filter against the path from its own root, which the file's name is part of. */
function filters() {
  return onlyFiles().map((file) => path.basename(file));
}

/**
 * Whether each file of tests gets a worker of its own, and shares no set-up with another.
 * @param {any} config
 */
function isolatesFiles({ isolate, pool, poolOptions, browser, globalSetup }) {
  const options = poolOptions?.[pool] || {};
  const sharesWorker = options.isolate === false || options.singleFork || options.singleThread;
  return Boolean(isolate) && !sharesWorker && !browser?.enabled && !globalSetup?.length;
}

/**
 * Whether a run in this process is as good as one in a new process. Each file of tests must get a
 * process of its own, and none of the project's code may run in this one.
 * @param {any} vitest
 */
function canStayLoaded(vitest) {
  const isSettings = (/** @type {string} */ file) => /^vite(st)?\./.test(path.basename(file));
  const isApart = (/** @type {any} */ { config, vite }) =>
    config.pool === "forks" &&
    !config.poolMatchGlobs?.length &&
    // The seed of a random order is drawn once for the process.
    !config.sequence.shuffle &&
    config.sequence.sequencer?.name !== "RandomSequencer" &&
    vite.config.configFileDependencies.every(isSettings);
  return (
    typeof vitest.invalidateFile === "function" &&
    [vitest, ...vitest.projects].every(isApart) &&
    !loaded.hasRunProbes()
  );
}

/**
 * Has vitest choose the folder for its transformed modules now, apart from the one in which the host
 * looks for what tests have left behind.
 * @returns {() => void} Gives the tests their own folder back.
 */
function setTemporaryFolderAside() {
  const own = process.env.TMPDIR;
  process.env.TMPDIR = exchange;
  return () => (own === undefined ? delete process.env.TMPDIR : (process.env.TMPDIR = own));
}

class Reporter {
  /** @param {boolean} mayStayLoaded */
  constructor(mayStayLoaded) {
    this.restoreFolder = mayStayLoaded ? setTemporaryFolderAside() : undefined;
    this.report = new Recorder(claim("vitest"));
    this.unfinished = 0;
    this.ended = false;
    this.isolated = false;
  }

  /** @param {any} vitest */
  async onInit(vitest) {
    const configs = [vitest, ...(vitest.projects || [])].map(({ config }) => config);
    for (const config of configs) Object.assign(config, { bail: 0, includeTaskLocation: !isMarking() });
    this.isolated = configs.every(isolatesFiles);
    this.restoreFolder?.();
    if (this.restoreFolder && this.isolated && canStayLoaded(vitest)) {
      await loaded.serve((written) => this.runAgain(vitest, written));
    }
  }

  /** @type {(vitest: any, written: string[]) => Promise<number>} */
  async runAgain(vitest, written) {
    Object.assign(this, { report: new Recorder(claim("vitest")), unfinished: 0, ended: false });
    for (const file of written) vitest.invalidateFile(file);
    const files = await vitest.globTestSpecifications(filters());
    // A file whose worker dies would otherwise be reported with its earlier results.
    vitest.state.filesMap.clear();
    vitest.state.idMap.clear();
    process.exitCode = 0;
    await vitest.runTestSpecifications(files);
    return Number(process.exitCode);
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
    const problem = this.unfinished ? `left ${this.unfinished} of its tests unfinished` : undefined;
    this.report.end(problem, this.isolated);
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

  const unwanted = isMarking() ? /^--(coverage|typecheck)($|=|\.\w+(=|$))/ : /^$/;
  const words = given.filter((word) => !/^(-w|--watch(=.*)?|--run|--ui)$/.test(word) && !unwanted.test(word));
  if (/^(run|watch|dev)$/.test(words[0] || "")) words.shift();
  const command = words[0] === "related" ? words.splice(0, 1) : [];
  const added = [`--reporter=${path.join(__dirname, "vitest-reporter.mjs")}`];
  // Nobody reads what a run with probes or a mutant prints.
  if (!isMarking() && !words.some((word) => word.startsWith("--reporter"))) added.push("--reporter=default");
  const narrow = command.length === 0 && !words.some((word) => /^--(coverage|shard)/.test(word));
  const choosesFiles = (/** @type {string} */ word, /** @type {number} */ at) =>
    /^(--changed|[^-])/.test(word) && !/^(-c|-r|--(config|root|dir|project|reporter))$/.test(words[at - 1]);
  const mayStayLoaded = loaded.isWanted() && narrow && !words.some(choosesFiles);
  /** @type {any} */ (globalThis)[SHARED] = new Reporter(mayStayLoaded);

  const only = narrow ? filters() : [];
  if (only.length > 0 || isMarking()) added.push("--coverage.enabled=false");
  if (isMarking()) added.push("--typecheck.enabled=false");
  if (only.length > 0 && !words.some((word) => /^--pass-?with/i.test(word))) {
    added.push("--passWithNoTests=true");
  }
  process.argv.splice(2, Infinity, ...command, ...only, ...added, "--run=true", ...words);
}

module.exports = { hook };
