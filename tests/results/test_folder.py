import pytest
from hypothesis import given
from hypothesis import strategies as st

from wearjax.errors import UserError
from wearjax.results import folder as folder_module
from wearjax.results.folder import OutputFolder
from wearjax.results.journal import Journal
from wearjax.results.naming import Stems


def test_it_replaces_its_own_files_in_a_later_call(tmp_path):
    OutputFolder(tmp_path).write("x/a", b"old")
    OutputFolder(tmp_path).write("x/a", b"new")
    assert (tmp_path / "x/a").read_bytes() == b"new"


@pytest.mark.parametrize("cause", ["not written by", "changed since", "an input"])
def test_it_spares_foreign_edited_and_input_files(tmp_path, cause):
    if cause != "not written by":
        OutputFolder(tmp_path).write("a", b"mine" if cause == "an input" else b"ours")
    (tmp_path / "a").write_bytes(b"mine")
    folder = OutputFolder(tmp_path)
    folder.protect([tmp_path / "a"] if cause == "an input" else [])
    with pytest.raises(UserError, match=cause):
        folder.write("a", b"new")
    folder.discard("a")
    assert (tmp_path / "a").read_bytes() == b"mine"


def test_it_stays_inside_itself(tmp_path):
    with pytest.raises(UserError, match="outside"):
        OutputFolder(tmp_path / "out").write("masks/../../a", b"")


def test_a_crash_before_the_new_file_lands_leaves_the_old_one_ours(tmp_path, monkeypatch):
    folder = OutputFolder(tmp_path)
    folder.write("a", b"old")
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(folder_module, "write_atomically", lambda *_: 1 / 0)
        folder.write("a", b"lost")
    OutputFolder(tmp_path).write("a", b"new")
    assert (tmp_path / "a").read_bytes() == b"new"


def test_a_journal_cut_at_any_byte_keeps_its_whole_entries_and_goes_on(tmp_path):
    journal = Journal(tmp_path / "j")
    journal.append(["a", 1])
    first = journal.path.read_bytes()
    journal.append(["刀", 2])
    both = journal.path.read_bytes()
    for size in range(len(first), len(both)):
        journal.path.write_bytes(both[:size])
        journal.append(["c", 3])
        assert list(journal.read()) == [["a", 1], ["c", 3]]


def test_an_extension_stays_only_where_names_would_collide():
    stems = Stems(["x/a.jpg", "y/a.jpg", "b.jpg", "B.png"])
    assert [stems[n] for n in ("x/a.jpg", "y/a.jpg", "b.jpg", "B.png")] == [
        *("x/a", "y/a", "b.jpg", "B.png")
    ]


NAMES = st.from_regex("([aA]|\u00e9|e\u0301)(\\.jpg|\\.JPG|\\.png){1,2}", fullmatch=True)


@given(st.lists(NAMES, unique=True, min_size=4, max_size=30), st.integers(0, 30))
def test_stems_never_collide_whenever_the_names_arrive(names, known):
    stems = Stems(names[:known])
    on_disk = {stems[name].lower().replace("e\u0301", "\u00e9") for name in names}
    assert len(on_disk) == len(names)
