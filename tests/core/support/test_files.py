"""Nothing of the user's is lost."""

import pytest

from helpers import waiting_inside
from seg_core import SegError
from seg_core.support.atomic import atomic_path, remove_abandoned_drafts
from seg_core.support.files import files_below, is_hidden
from seg_core.support.folder_lock import exclusive_use
from seg_core.support.result_folder import ResultFolder


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def contents(folder):
    files = [path.relative_to(folder) for path in folder.rglob("*") if path.is_file()]
    return {str(path): (folder / path).read_text() for path in files if not is_hidden(path)}


def write_results(folder, files, overwrite=False, names=("masks", "sum.txt")):
    with ResultFolder(folder, names, overwrite).replacing() as draft:
        for name, text in files.items():
            put(draft / name, text)


@pytest.mark.parametrize("names", [("masks", "sum.txt"), (".",)])
def test_our_results_are_replaced_when_asked_and_a_note_among_them_stays(tmp_path, names):
    write_results(tmp_path, {"masks/a/1.png": "old", "sum.txt": "old"}, names=names)
    put(tmp_path / "masks/notes.md", "mine")
    with pytest.raises(SegError, match="pass --overwrite"):
        write_results(tmp_path, {}, names=names)
    write_results(tmp_path, {"masks/2.png": "new"}, overwrite=True, names=names)
    assert contents(tmp_path) == {"masks/2.png": "new", "masks/notes.md": "mine"}


@pytest.mark.parametrize("overwrite", [False, True])
@pytest.mark.parametrize("after_a_run", [False, True])
@pytest.mark.parametrize("name", ["masks/1.png", "masks/2.png", "sum.txt"])
def test_a_users_or_corrected_file_is_never_replaced(tmp_path, name, after_a_run, overwrite):
    if after_a_run:
        write_results(tmp_path, {"masks/1.png": "old", "sum.txt": "old"})
    put(tmp_path / name, "own")
    before = contents(tmp_path)
    with pytest.raises(SegError, match=f"{name} is not a result of ours") as refusal:
        write_results(tmp_path, {name: "new"}, overwrite)
    assert contents(tmp_path) == before and "--overwrite" not in str(refusal.value)


def test_a_failed_run_keeps_the_earlier_results(tmp_path):
    write_results(tmp_path, {"sum.txt": "old"})
    with pytest.raises(KeyError), ResultFolder(tmp_path, ["sum.txt"], True).replacing() as draft:
        put(draft / "sum.txt", "new")
        raise KeyError
    assert contents(tmp_path) == {"sum.txt": "old"}


def test_a_result_that_a_kill_cut_short_is_still_ours(tmp_path):
    process = waiting_inside("ResultFolder(folder, ['sum.txt'], False).writing('sum.txt')", tmp_path)
    process.kill()
    process.wait()
    write_results(tmp_path, {"sum.txt": "new"}, overwrite=True)
    assert contents(tmp_path) == {"sum.txt": "new"}


@pytest.mark.parametrize("written", [None, "model", "model/file"])
def test_an_atomic_path_never_removes_a_folder(tmp_path, written):
    put(tmp_path / "model/mine.txt", "mine")
    with pytest.raises(SegError, match="already exists"), atomic_path(tmp_path / "model") as draft:
        if written:
            put(draft.parent / written, "new")
    assert contents(tmp_path) == {"model/mine.txt": "mine"}


def test_a_draft_is_cleared_away_only_once_its_writer_is_dead(tmp_path):
    process = waiting_inside("atomic_path(folder / 'file')", tmp_path)
    remove_abandoned_drafts(tmp_path)
    survived = list(tmp_path.rglob("file"))
    process.kill()
    process.wait()
    with atomic_path(tmp_path / "other") as draft:
        draft.touch()
    assert survived and [path.name for path in tmp_path.iterdir()] == ["other"]


def test_a_folder_has_one_writer_and_a_kill_frees_it(tmp_path):
    process = waiting_inside("exclusive_use(folder)", tmp_path)
    with pytest.raises(SegError, match="another run"), exclusive_use(tmp_path):
        pass
    process.kill()
    process.wait()
    with exclusive_use(tmp_path), exclusive_use(tmp_path / "new"):
        pass
    assert not any(tmp_path.iterdir())


def test_a_listing_follows_links_and_enters_each_folder_once(tmp_path):
    for name in ("data/z/own.txt", "data/.hidden/no.txt", "data/lost+found/no.txt", "elsewhere/linked.txt"):
        put(tmp_path / name, "")
    for name, target in {"alias": "z", "far": "../elsewhere", "z/circle": ".."}.items():
        (tmp_path / "data" / name).symlink_to(target)
    found = [path.relative_to(tmp_path / "data").as_posix() for path in files_below(tmp_path / "data")]
    assert sorted(found) == ["far/linked.txt", "z/own.txt"]
