from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wearjax.data.splits import free_of_held_out, split_samples
from wearjax.errors import UserError
from wearjax.records import Sample


def samples(tools, each):
    return [
        Sample(f"{t}/{k}", Path(), tool=str(t), time=k) for t in range(tools) for k in range(each)
    ]


@given(st.integers(1, 12), st.integers(2, 30), st.integers(0, 9))
def test_every_image_is_on_one_side_and_five_tools_are_split_whole(tools, each, seed):
    given_samples = samples(tools, each)
    train, val, test = split_samples(given_samples, seed=seed)
    assert train and val and not test
    assert sorted(s.name for s in train + val) == sorted(s.name for s in given_samples)
    if tools >= 5:
        assert not {s.tool for s in train} & {s.tool for s in val}
    assert abs(len(val) - 0.15 * tools * each) <= (each if tools >= 5 else 1)


def test_one_tool_gives_blocks_from_its_early_middle_and_late_life():
    assert [s.time for s in split_samples(samples(1, 60)).val] == [8, 9, 10, 28, 29, 30, 48, 49, 50]


@given(st.integers(1, 8), st.integers(5, 20), st.sampled_from(["auto", "block", "image"]))
def test_the_folds_validate_on_every_image_once(tools, each, by):
    given_samples = samples(tools, each)
    folds = [split_samples(given_samples, by=by, fold=fold).val for fold in range(5)]
    assert all(folds)
    assert sorted(s.name for fold in folds for s in fold) == sorted(s.name for s in given_samples)


def test_the_users_own_subfolders_are_respected():
    names = ["train", "val", "test", "train"]
    a, b, c, d = (replace(s, split=name) for s, name in zip(samples(1, 4), names, strict=True))
    assert split_samples([a, b, c, d]) == ((a, d), (b,), (c,))
    assert split_samples([a, c, d]).test == (c,)


def test_one_image_is_too_few():
    with pytest.raises(UserError, match="two labelled images"):
        split_samples(samples(1, 1))


@given(st.integers(0, 4), st.integers(0, 9))
def test_no_unlabelled_picture_of_a_held_out_tool_is_learnt_from(fold, seed):
    split = split_samples(samples(7, 2), fold=fold, test_tool="6", seed=seed)
    unlabelled = [replace(x, name=f"new/{x.name}") for x in samples(8, 1)]
    free = free_of_held_out([*unlabelled, Sample("nameless", Path())], split, split.train)
    assert {x.tool for x in free} == {"7", *(x.tool for x in split.train)}


def test_nothing_in_val_or_test_is_learnt_from_even_as_a_copy():
    tested = Sample("tested", Path(), split="test", tool="0")
    split = split_samples([*samples(1, 4), tested])
    unlabelled = [
        Sample("free", Path(), tool="0"),
        Sample("nameless", Path()),
        Sample("copy", Path(), tool="0", copy_of="tested"),
        Sample("in val", Path(), split="val", tool="1"),
        Sample("in test", Path(), split="test", tool="0"),
        Sample("of the tool in val", Path(), tool="1"),
    ]
    free = free_of_held_out(unlabelled, split, split.train + split.val)
    assert [x.name for x in free] == ["free", "nameless"]
