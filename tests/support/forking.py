"""Child processes forked from one that has made the slow imports, which would take most of a short command's time."""

import multiprocessing
import os
import sys

PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(
    [f"nextleg.{name}" for name in ("orchestrator.runtime.driver", "graphs.loop.driver")]
    + ["cyclopts", "pytest", "sqlite_utils"]
)


def run_command(argv, cwd, environment, stdout, stderr):
    """In the child: be the `nextleg` program, with its output going to these files."""
    from nextleg.orchestrator.cli.app import main

    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    for number, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY), number)
    sys.argv = argv
    sys.exit(main())
