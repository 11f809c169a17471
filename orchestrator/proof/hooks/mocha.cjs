// Given to Mocha by `--require`, to record what became of each test. Its own reporter stays as it is.
'use strict';
const { Report, leaveChildrenAlone, plantLate } = require('./report.cjs');

const report = new Report('mocha');
report.write(false);
leaveChildrenAlone();
plantLate();

// Mocha calls a global fixture with its runner as `this`.
exports.mochaGlobalSetup = function () {
  const add = (test, outcome) => report.add(test.file, test.titlePath(), outcome);
  this.on('pass', (test) => add(test, 'passed'));
  this.on('pending', (test) => add(test, 'skipped'));
  this.on('fail', (test) => add(test, test.type === 'hook' ? 'broken' : 'failed'));
  this.on('end', () => report.write(true));
};
