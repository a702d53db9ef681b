import pytest

from gap_assets import sources, steps
from tests.gap_assets.project import Project


@pytest.fixture(scope="session")
def unrun_template(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("unrun")).write()


@pytest.fixture(scope="session")
def studied_template(unrun_template, tmp_path_factory):
    project = unrun_template.copy_to(tmp_path_factory.mktemp("studied") / "home")
    project.run()
    return project


@pytest.fixture
def short_quiet_time(monkeypatch):
    monkeypatch.setattr(sources, "MINIMUM_QUIET_SECONDS", 0.05)
    monkeypatch.setenv("DESIGNGAP_QUIET_SECONDS", "0")


@pytest.fixture
def unrun(unrun_template, tmp_path, short_quiet_time):
    """A market that its home has not seen yet."""
    return unrun_template.copy_to(tmp_path / "home")


@pytest.fixture
def studied(studied_template, tmp_path, short_quiet_time):
    """A copy of a home in which `all` and `random-0` are published."""
    return studied_template.copy_to(tmp_path / "home")


@pytest.fixture
def work_done(monkeypatch):
    """The steps that did work in this process, in order."""
    done = []

    def recording(name, step):
        def recorded(inputs, draft):
            done.append(name)
            return step(inputs, draft)

        return recorded

    for name, step in steps.STEPS.items():
        monkeypatch.setitem(steps.STEPS, name, recording(name, step))
    return done
