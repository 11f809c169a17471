"""A real job, replayed: a model wrote every reply and file of the recording. docs/planning.md has the method."""

from pathlib import Path

import pytest

import nextleg
from support.driving import ended
from support.project import Project

JOB = Path(__file__).with_name("tally")


@pytest.mark.slow
def test_an_application_is_built_from_its_specification_with_no_stop(tmp_path):
    project = Project(tmp_path, {"SPEC.md": (JOB / "SPEC.md").read_text()})
    agent = f"replay:{JOB / 'recording.jsonl'}"
    status = ended(nextleg.run("Build the app in SPEC.md", repository=project.repo, agent=agent), "done")
    assert (status.rounds, status.spent.calls) == (3, 13)  # It asks a triager, which the recording lacks.
    proofs = [requirement.proof for requirement in status.receipt.requirements]
    assert (proofs.count("test"), proofs.count("probe"), len(proofs)) == (20, 2, 22)
    assert any("findings were not merged" in caveat for caveat in status.receipt.caveats)
