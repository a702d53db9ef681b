import threading
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import pytest

from gap_assets import store
from gap_assets.home import Home, published_study
from gap_core.errors import InputError

KEY = "cars--all"


def publish(home, version):
    with store.staged(home.results(KEY)) as draft:
        for name in ("one", "two"):
            (draft / name).write_text(version)
        store.seal(draft, version, {})
        home.publish(KEY, draft)


@pytest.fixture(params=["one system call", "two renames"])
def home(request, tmp_path, monkeypatch):
    if request.param == "two renames":
        monkeypatch.setattr(store, "_exchange", lambda *_: False)
    return Home(tmp_path)


def test_a_reader_never_sees_two_versions(home):
    publish(home, "0")
    writer = threading.Thread(target=lambda: [publish(home, str(version)) for version in range(1, 30)])
    writer.start()
    seen = set()
    while writer.is_alive():
        with published_study(home.root, KEY) as folder:
            seen.add(tuple((folder / name).read_text() for name in ("one", "two", "one")))
    assert all(len(set(versions)) == 1 for versions in seen)
    assert (home.results(KEY) / "two").read_text() == "29"
    assert [path.name for path in home.results(KEY).parent.iterdir()] == [KEY]


def test_a_reader_waits_for_a_swap_to_end_before_it_looks(tmp_path):
    home = Home(tmp_path)
    publish(home, "a")

    def read():
        with published_study(tmp_path, KEY) as folder:
            return (folder / "one").read_text()

    with ThreadPoolExecutor() as pool:
        with home.lock(f"{KEY}.results"):
            moved = home.results(KEY).rename(tmp_path / "in-flight")
            reader = pool.submit(read)
            wait([reader], timeout=0.2)
            moved.rename(home.results(KEY))
        assert reader.result() == "a"


def test_the_folder_is_never_absent_during_a_swap(tmp_path, monkeypatch):
    publish(Home(tmp_path), "old")
    monkeypatch.setattr(Path, "rename", lambda *_: pytest.fail("The old folder was moved away"))
    publish(Home(tmp_path), "new")
    assert store.verified_stamp(Home(tmp_path).results(KEY), "new")


def test_a_swap_cut_short_between_two_renames_loses_nothing(tmp_path, monkeypatch):
    home, rename = Home(tmp_path), Path.rename
    publish(home, "old")

    def dying_rename(path, target):
        rename(path, target)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store, "_exchange", lambda *_: False)
        patch.setattr(Path, "rename", dying_rename)
        publish(home, "new")
    with published_study(tmp_path, KEY) as folder:
        assert (folder / "one").read_text() == "old"
    store.tidy(home.results(KEY))
    assert store.verified_stamp(home.results(KEY), "old")


@pytest.mark.parametrize("name", ["one", store.STAMP_FILE])
@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_text("b")])
def test_a_lost_or_altered_file_voids_the_stamp(tmp_path, name, damage):
    home = Home(tmp_path)
    publish(home, "a")
    assert store.verified_stamp(home.results(KEY), "a")
    assert not store.verified_stamp(home.results(KEY), "other")
    damage(home.results(KEY) / name)
    assert not store.verified_stamp(home.results(KEY), "a")


@pytest.mark.parametrize("key", ["cars--al", "cars", "../studies/cars--all", "", ".."])
def test_an_unknown_study_is_refused_with_the_known_one(tmp_path, key):
    publish(Home(tmp_path), "a")
    with pytest.raises(InputError, match=r"There is no study .*cars--all"), published_study(tmp_path, key):
        pass
