// A reporter for node:test that prints nothing. It writes what became of each test, one JSON file for each run.
'use strict';
const { writeFileSync } = require('node:fs');
const { join, relative, resolve } = require('node:path');
const { fileURLToPath } = require('node:url');

const { NEXTLEG_REPORTS: folder, NEXTLEG_HERE: root } = process.env;

function outcomeOf(type, { skip, todo, details }, isFile) {
  if (/does not match|'only' option/.test(skip)) return 'deselected';
  if (skip || todo) return 'skipped';
  if (type === 'test:pass' || details?.error?.failureType === 'subtestsFailed') return 'passed';
  return isFile || details?.type === 'suite' ? 'broken' : 'failed';
}

module.exports = async function* record(events) {
  const cases = [];
  const parents = [];
  const path = folder && join(folder, `${Date.now()}000000-${process.pid}.json`);
  const write = (finished) => path && writeFileSync(path, JSON.stringify({ runner: 'node', cases, finished }));
  write(false);
  if (!process.execArgv.includes('--test')) delete process.env.NEXTLEG_REPORTS;
  for await (const { type, data } of events) {
    if (type === 'test:start') parents[data.nesting] = data.name;
    if (type !== 'test:pass' && type !== 'test:fail') continue;
    const source = data.file?.startsWith('file:') ? fileURLToPath(data.file) : data.file;
    // A file that cannot load, or that defines no test, is reported as a test named by its path.
    const isFile = data.nesting === 0 && resolve(data.name) === (source ?? data.name);
    const file = source || isFile ? relative(root, source ?? data.name) : '';
    const outcome = outcomeOf(type, data, isFile);
    const id = isFile ? file : `${file}::${[...parents.slice(0, data.nesting), data.name].join('::')}`;
    const how = /hookFailed|cancelledByParent/.test(data.details?.error?.failureType) ? 'undecided' : '';
    if (data.details?.type !== 'suite' || outcome !== 'passed') cases.push({ id, outcome, file, how });
  }
  write(true);
};
