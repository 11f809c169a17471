// A reporter for Jest that prints nothing, and records what became of each test.
'use strict';
const { Report, leaveChildrenAlone, plantLate } = require('./report.cjs');

module.exports = class {
  constructor({ testNamePattern }) {
    this.report = new Report('jest');
    this.filter = new RegExp(testNamePattern ?? '', 'i');
    leaveChildrenAlone();
  }

  onRunStart() {
    this.report.write(false);
  }

  onTestStart({ path }) {
    plantLate(path);
  }

  onTestResult(_, { testFilePath, testResults, testExecError }) {
    if (testExecError) this.report.add(testFilePath, [], 'broken');
    for (const { ancestorTitles, title, fullName, status } of testResults) {
      const unrun = this.filter.test(fullName) ? 'skipped' : 'deselected';
      this.report.add(testFilePath, [...ancestorTitles, title], ['passed', 'failed'].includes(status) ? status : unrun);
    }
  }

  onRunComplete() {
    this.report.write(true);
  }
};
