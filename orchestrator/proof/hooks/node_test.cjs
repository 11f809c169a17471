// A reporter for node:test that prints nothing, and records what became of each test.
'use strict';
const { resolve } = require('node:path');
const { fileURLToPath } = require('node:url');
const { Report } = require('./report.cjs');

function outcomeOf(type, { skip, todo, details }, isFile) {
  if (/does not match|'only' option/.test(skip)) return 'deselected';
  if (skip || todo) return 'skipped';
  if (type === 'test:pass' || details?.error?.failureType === 'subtestsFailed') return 'passed';
  return isFile || details?.type === 'suite' ? 'broken' : 'failed';
}

const report = new Report('node');

module.exports = async function* record(events) {
  const parents = [];
  report.write(false);
  if (!process.execArgv.includes('--test')) delete process.env.NEXTLEG_REPORTS;
  for await (const { type, data } of events) {
    if (type === 'test:start') parents[data.nesting] = data.name;
    if (type !== 'test:pass' && type !== 'test:fail') continue;
    const source = data.file?.startsWith('file:') ? fileURLToPath(data.file) : data.file;
    // A file that cannot load, or that defines no test, is reported as a test named by its path.
    const isFile = data.nesting === 0 && resolve(data.name) === (source ?? data.name);
    const outcome = outcomeOf(type, data, isFile);
    const how = /hookFailed|cancelledByParent/.test(data.details?.error?.failureType) ? 'undecided' : '';
    if (isFile) report.add(source ?? data.name, [], outcome, how);
    else if (data.details?.type !== 'suite' || outcome !== 'passed') {
      report.add(source, [...parents.slice(0, data.nesting), data.name], outcome, how);
    }
  }
  report.write(true);
};
