// What the reporters for JavaScript's runners share: one JSON file for each run.
'use strict';
const { cpSync, existsSync, writeFileSync } = require('node:fs');
const { join, relative } = require('node:path');

const { NEXTLEG_HERE: root, NEXTLEG_NODE_HOOKS: hooks } = process.env;

// A runner that a test starts or imports is that test's business, and may fail on purpose.
function leaveChildrenAlone() {
  delete process.env.NEXTLEG_REPORTS;
  if (process.env.NODE_OPTIONS) process.env.NODE_OPTIONS = process.env.NODE_OPTIONS.replace(hooks, '').trim();
}

// A check such as `prettier --check . && vitest run` would reject the planted files if they were there from its start.
// Each runner takes only its own files, since in a workspace the next package's formatter is still to come.
function plantLate(path = root) {
  const planted = join(process.env.NEXTLEG_NOTES, 'late', relative(root, path));
  if (existsSync(planted)) cpSync(planted, path, { recursive: true });
}

class Report {
  constructor(runner) {
    const folder = process.env.NEXTLEG_REPORTS;
    this.path = folder && join(folder, `${Date.now()}000000-${process.pid}.json`);
    this.runner = runner;
    this.cases = [];
  }

  // With no titles, the case stands for its whole file.
  add(source, titles, outcome, how = '') {
    const file = source ? relative(root, source) : '';
    this.cases.push({ id: [file, ...titles].join('::'), outcome, file, how });
    return this.cases.at(-1);
  }

  // Written first as unfinished, so that a process which exits midway leaves that fact behind.
  write(finished) {
    if (this.path) writeFileSync(this.path, JSON.stringify({ runner: this.runner, cases: this.cases, finished }));
  }
}

module.exports = { Report, leaveChildrenAlone, plantLate };
