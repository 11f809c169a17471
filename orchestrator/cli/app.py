"""The table of commands, and the exit code for each kind of failure."""

import sys
from collections.abc import Sequence
from typing import Annotated, Literal

from cyclopts import App, CycloptsError, Group, Parameter

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_BAD_INPUT, EXIT_BUG, EXIT_CTRL_C

from .output import Json, escape_unprintable, fail, ignore_write_errors, note, show, stdout_fault

# name: (module and function, summary). A module is imported only when its command runs.
COMMANDS: dict[str, dict[str, tuple[str, str]]] = {
    "Start": {
        "demo": ("demo:demo", "Watch a whole run on a sample repository, with scripted agents."),
        "init": ("goals:init", "Draft a goal file from a sentence and the repository."),
        "import": ("goals:import_plan", "Print a goal made from another tool's plan."),
        "check": ("goals:check", "Validate a goal file. Calls no model and runs nothing."),
        "run": ("running:run", "Run a goal until it is proved, or stops with a named reason."),
        "doctor": ("doctor:doctor", "Say what is set up, what is missing and how to get it."),
    },
    "Watch": {
        "status": ("status:status", "Show where a run stands, and why to believe it."),
        "list": ("status:list_runs", "List runs."),
        "log": ("status:log", "Show one entry a round."),
        "diff": ("results:diff", "Show a run's work."),
        "goal": ("goals:goal", "Print a run's contract, ready to edit and amend."),
        "report": ("page:report", "Write a run as one HTML file, or as Markdown for a pull request."),
        "serve": ("page:serve", "Serve a local page that shows and steers runs."),
        "insights": ("insights:insights", "Sum up failure paths, friction, cost and rules learned."),
        "graph": ("graph:graph", "Draw the graph that runs."),
    },
    "Steer": {
        "question": ("question:question", "Show the open question, with all its files in full."),
        "answer": ("steering:answer", "Answer the open question."),
        "tell": ("steering:tell", "Give a run a hint."),
        "pause": ("steering:pause", "Pause a run."),
        "resume": ("running:resume", "Go on with a run that stopped."),
        "cancel": ("steering:cancel", "End a run for good."),
        "amend": ("steering:amend", "Change the contract, and reopen what that touches."),
        "rewind": ("steering:rewind", "Go back to an accepted checkpoint."),
        "adopt": ("running:adopt", "Continue a run from its branch alone."),
        "apply": ("results:apply", "Put a run's commits on your branch."),
        "pr": ("results:pr", "Push a run's commits, and open or update a pull request."),
        "rebase": ("results:rebase", "Have work repaired that no longer fits your branch."),
        "gc": ("results:gc", "Remove the checkouts of finished runs."),
    },
    "More": {
        "verify": ("judging:verify", "Judge anyone's commits by the same gates, with no model."),
        "review": ("judging:review", "Have three isolated readers test a document."),
        "loop": ("loop:app", "Run a standing loop."),
        "eval": ("eval:app", "Score and tune evaluators, and compare roles."),
        "completion": ("app:completion", "Print a completion script for your shell."),
        "worker": ("worker:worker", "Take runs from a Temporal queue."),
    },
}
# These do nothing but print, so they have failed if that is cut short. Any other keeps the code of what it did.
_ONLY_PRINT = {"import", "question", "completion"} | COMMANDS["Watch"].keys() - {"serve"}


def build_app() -> App:
    app = App(
        name="nextleg",
        help="Drive agents through a goal too big for one sitting, until outside evidence proves it done.",
        version=_version,
        result_action="return_value",
        default_parameter=Parameter(negative=()),  # No `--no-json`, and no `--empty-verify`.
    )
    app["--help"].group = app["--version"].group = "Options"
    for title, commands in COMMANDS.items():
        group = Group.create_ordered(title)
        for position, (name, (target, summary)) in enumerate(commands.items()):
            app.command(f"{__package__}.{target}", name=name, help=summary, group=group, sort_key=position)
    return app


def completion(
    shell: Annotated[
        Literal["bash", "zsh", "fish"],
        Parameter(help="Your shell. Load the script as in `source <(nextleg completion bash)`."),
    ],
    /,
    *,
    as_json: Json = False,
) -> int:
    script = build_app().generate_completion(prog_name="nextleg", shell=shell)
    show({"shell": shell, "script": script}, script, as_json)
    return 0


def _version() -> str:
    from importlib.metadata import version

    return version("nextleg")


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit code."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    ignore_write_errors()
    escape_unprintable()
    code = _run_command(words)
    fault = stdout_fault()
    if fault is None or isinstance(fault, BrokenPipeError):  # A reader such as `head` has seen enough.
        return code
    note(f"nextleg: The output is incomplete: {fault.strerror}. Free some space, or send it elsewhere.")
    return code or (EXIT_BAD_INPUT if words and words[0] in _ONLY_PRINT else 0)


def _run_command(words: list[str]) -> int:
    as_json = "--json" in words
    try:
        return int(build_app()(words, exit_on_error=False, print_error=False) or 0)
    except CycloptsError as error:
        return fail(
            f"{error} See `{' '.join(['nextleg', *(error.command_chain or ()), '--help'])}`.", EXIT_BAD_INPUT, as_json
        )
    except InputError as error:
        return fail(str(error), EXIT_BAD_INPUT, as_json)
    except KeyboardInterrupt:
        return EXIT_CTRL_C
    except Exception as error:
        import traceback

        from nextleg.orchestrator.config.home import is_full_disk

        if is_full_disk(error):
            remedy = "Free some space or run `nextleg gc`, then `nextleg resume`."
            return fail(f"The disk is full ({error}). {remedy}", EXIT_BUG, as_json)
        traceback.print_exc()
        return fail(f"This is a bug in nextleg ({error!r}). A run that it stopped can be resumed.", EXIT_BUG, as_json)
