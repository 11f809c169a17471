// A reporter for Vitest that prints nothing, and records what became of each test.
import { realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const { Report, leaveChildrenAlone, plantLate } = createRequire(import.meta.url)('./report.cjs');

// Naming a reporter on the command line switches off those in the project's settings, so they are started here.
async function startConfiguredReporters(vitest) {
  const load = (name, from) => import(pathToFileURL(createRequire(from).resolve(name)));
  const builtIn = async (module) => (await load(module, realpathSync(process.argv[1]))).ReportersMap;
  for (const entry of [(vitest.vite ?? vitest.server).config.test?.reporters ?? []].flat()) {
    const [name, options = {}] = [entry].flat();
    let reporter = name;
    if (name === 'default') continue;
    if (typeof name === 'string') {
      const known = ((await builtIn('vitest/node')) ?? (await builtIn('vitest/reporters')))[name];
      const module = name === 'html' ? '@vitest/ui/reporter' : name;
      reporter = new (known ?? (await load(module, resolve(vitest.config.root, 'package.json'))).default)(options);
    }
    vitest.reporters.push(reporter);
    await reporter.onInit?.(vitest);
  }
}

export default class {
  async onInit(vitest) {
    this.vitest = vitest;
    this.report = new Report('vitest');
    leaveChildrenAlone();
    if (globalThis.nextlegReplacedReporters) await startConfiguredReporters(vitest);
  }

  // Of each pair, Vitest 4 calls only the first, and those before 3 only the second.
  onTestRunStart(specifications) {
    this.onPathsCollected(specifications.map(({ moduleId }) => moduleId));
  }

  onPathsCollected(paths = []) {
    for (const path of paths) plantLate(path);
  }

  onTestRunEnd() {
    this.onFinished();
  }

  onFinished() {
    this.report.cases = [];
    for (const file of this.vitest.state.getFiles()) this.record(file, file, []);
    this.report.write(true);
  }

  record(file, task, titles) {
    if (task.tasks) {
      if (task.result?.errors?.length) this.report.add(file.filepath, titles, 'broken');
      for (const child of task.tasks) this.record(file, child, [...titles, child.name]);
      return;
    }
    const isWanted = titles.join(' ').match(this.vitest.config.testNamePattern ?? '');
    const outcome = { pass: 'passed', fail: 'failed' }[task.result?.state] ?? (isWanted ? 'skipped' : 'deselected');
    const added = this.report.add(file.filepath, titles, outcome);
    // The type checker's tests are never run, so no failure can be planted in them.
    if (file.meta?.typecheck) Object.assign(added, { id: `${added.id} (types)`, file: '' });
  }
}
