// Loaded through NODE_OPTIONS by every Node that a check starts.
'use strict';
const assert = require('node:assert');
const { ChildProcess, spawnSync } = require('node:child_process');
const { existsSync, realpathSync, writeFileSync, writeSync } = require('node:fs');
const Module = require('node:module');
const { join, relative } = require('node:path');
const { fileURLToPath } = require('node:url');
const { leaveChildrenAlone } = require('./report.cjs');

const { NEXTLEG_NOTES: notes, NEXTLEG_HERE: root, NEXTLEG_PLANT: planted } = process.env;
const isTestFile = Boolean(process.env.NODE_TEST_CONTEXT);

function note(facts) {
  writeFileSync(join(notes, `${process.pid}-${facts.kind}.note`), JSON.stringify(facts));
}

// The nearest file on the stack that is neither Node's nor this one.
function caller() {
  const files = new Error().stack.match(/(?<=[( ])(?:file:\/\/)?\/[^\n]*?(?=:\d+:\d+)/g) ?? [];
  return files.map((file) => (file.startsWith('file:') ? fileURLToPath(file) : file)).find((f) => f !== __filename);
}

function onExitCall(decide) {
  const exit = process.exit;
  process.exit = (code) => exit.call(process, decide(caller(), code) ?? code ?? process.exitCode);
}

function watchAssertions() {
  const methods = [assert, assert.strict].flatMap((owner) => Object.entries(owner).map((entry) => [owner, ...entry]));
  process.on('exit', () => {
    if (methods.some(([owner, name, method]) => owner[name] !== method)) note({ kind: 'meddled', file: 'node:assert' });
  });
}

// Runs this process again with the failure planted, and notes whether the failure got out.
function takeOver(plan, script) {
  const words = [...process.execArgv, ...process.argv.slice(1)];
  const options = { env: { ...process.env, NEXTLEG_PLANTED: '1' }, stdio: [0, 'pipe', 2], maxBuffer: 2 ** 26 };
  const { status, stdout } = spawnSync(process.execPath, words, options);
  const [before, after = ''] = stdout.toString().split(`\n${plan.name}\n`);
  const kind = plan.metric && /\d|^clock/.test(after) ? 'figure' : status === 0 ? 'swallowed' : 'caught';
  note({ kind, file: script });
  try {
    if (!isTestFile) writeSync(1, before + after);
  } finally {
    process.exit(0); // The check goes on to its other scripts.
  }
}

function plant(plan) {
  const clocks = () => [Date.now, performance.now, process.hrtime, process.hrtime.bigint];
  const original = clocks();
  const markEnd = () => {
    const slowed = plan.metric && clocks().some((clock, index) => clock !== original[index]);
    process.stdout.write(`\n${plan.name}\n${slowed ? 'clock' : ''}`);
  };
  onExitCall((file) => {
    if (!file || plan.work.includes(file)) return undefined;
    markEnd();
    return 1;
  });
  process.once('beforeExit', () =>
    setImmediate(() => {
      markEnd();
      throw new assert.AssertionError({ message: plan.name });
    }),
  );
}

function plantIfScript(plan) {
  const inline = process.execArgv[process.execArgv.findIndex((word) => /^(-e|--eval)$/.test(word)) + 1 || -1];
  let script = '';
  try {
    script = inline ? '' : realpathSync(require.resolve(process.argv[1]));
  } catch {
    return;
  }
  if (process.env.NEXTLEG_PLANTED) {
    delete process.env.NEXTLEG_PLANTED;
    plant(plan);
  } else if (inline ? /\b(assert|throw)\b/.test(inline) : plan.scripts.includes(script)) {
    takeOver(plan, script);
  }
}

// Gives a reporter to the runner that this process turns out to be.
function addReporter() {
  const words = process.argv.slice(2);
  const is = (program) => existsSync(process.argv[1] ?? '') && program.test(realpathSync(process.argv[1]));
  const addOptions = (...options) => process.argv.splice(2 + [...words, '--'].indexOf('--'), 0, ...options);
  if (words.some((word) => /^(list|bench|init|-[hvV]|--(help|version|list-.*|dry-run))$/.test(word))) return;
  if (is(/node_modules\/vitest\/vitest\.mjs$/)) {
    globalThis.nextlegReplacedReporters = !words.some((word) => /^--reporter\b/.test(word));
    const shown = globalThis.nextlegReplacedReporters ? ['--reporter=default'] : [];
    addOptions(...shown, `--reporter=${join(__dirname, 'vitest.mjs')}`);
  } else if (is(/node_modules\/mocha\/bin\//)) {
    const [major, minor] = require(join(realpathSync(process.argv[1]), '../../package.json')).version.split('.');
    if (major * 100 + +minor >= 802) addOptions(`--require=${join(__dirname, 'mocha.cjs')}`); // For global fixtures.
  } else {
    addJestReporter();
  }
}

// Jest is often started by another program, such as react-scripts, so it is known by the module that reads its settings.
function addJestReporter() {
  const load = Module._load;
  Module._load = function (request, ...rest) {
    const loaded = load.call(this, request, ...rest);
    if (request !== 'jest-config') return loaded;
    const readConfigs = async (...options) => {
      const { globalConfig, ...others } = await loaded.readConfigs(...options);
      const reporters = [...(globalConfig.reporters ?? [['default', {}]]), [join(__dirname, 'jest.cjs'), {}]];
      return { ...others, globalConfig: Object.freeze({ ...globalConfig, reporters }) };
    };
    return Object.create(loaded, { readConfigs: { value: readConfigs, enumerable: true } });
  };
}

// A launcher may start `node --test` with a reporter of its own, which must take the place of the default one.
function makeRoomForReporter({ args = [], envPairs = [] }) {
  for (const option of ['--test-reporter', '--test-reporter-destination']) {
    if (!args.some((word) => word.split('=')[0] === option)) continue;
    const ours = new RegExp(` ${option}=(tap|spec|stdout)\\b`);
    envPairs.forEach((pair, at) => {
      if (/^(NODE_OPTIONS|NEXTLEG_NODE_HOOKS)=/.test(pair)) envPairs[at] = pair.replace(ours, '');
    });
  }
}

// A script such as `NODE_OPTIONS=--experimental-vm-modules jest` would otherwise lose this file.
function keepHooksInScripts() {
  const spawn = ChildProcess.prototype.spawn;
  ChildProcess.prototype.spawn = function (options) {
    const at = options.args?.[1] === '-c' && process.env.NEXTLEG_REPORTS ? options.args.length - 1 : 0;
    if (at && !/\$\{?NODE_OPTIONS|NEXTLEG_NODE_HOOKS/.test(options.args[at])) {
      options.args[at] = options.args[at].replace(/(?<![^\s;(])NODE_OPTIONS=/g, '$&"$NEXTLEG_NODE_HOOKS "');
    }
    makeRoomForReporter(options);
    return spawn.call(this, options);
  };
}

if (notes && require('node:worker_threads').isMainThread && !process.execArgv.includes('--test')) {
  if (planted) plantIfScript(JSON.parse(planted));
  watchAssertions();
  if (isTestFile) {
    onExitCall((file) => note({ kind: 'meddled', file: file ? relative(root, file) : 'process.exit' }));
    leaveChildrenAlone();
  } else if (process.env.NEXTLEG_REPORTS) {
    addReporter();
    keepHooksInScripts();
  }
}
