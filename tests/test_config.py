import json
from pathlib import Path

import pytest

from wearjax.config.loading import flatten, load_config, restore_config, with_overrides
from wearjax.config.segmentation import paper, recommended
from wearjax.config.validation import SHARED_RULES, validate
from wearjax.errors import UserError

CONFIGS = sorted((Path(__file__).parents[1] / "configs").glob("*.py"))


@pytest.mark.parametrize("path", CONFIGS, ids=lambda path: path.stem)
def test_each_shipped_config_is_valid_and_survives_being_stored(path):
    config = load_config(path)
    validate(config, SHARED_RULES)
    assert config.name == path.stem
    assert flatten(restore_config(json.loads(json.dumps(config.to_dict())))) == flatten(config)


@pytest.mark.parametrize(
    ("words", "rate"),
    [
        ([], 1e-4),
        (["model.widths=8,16"], 8e-4),
        (["model.widths=128,256"], 1e-4),
        (["model.widths=8,16", "model.name=fast"], 1e-4),
        (["model.widths=8,16", "optimizer.learning_rate=0.0001"], 1e-4),
        (["optimizer.learning_rate=0.003", "model.widths=8,16"], 3e-3),
        (["model.widths=0,16"], 1e-4),  # left for the check of settings to name
    ],
)
def test_a_narrowed_paper_network_learns_faster_unless_its_rate_is_set(words, rate):
    original = paper()
    config = with_overrides(original, words)
    assert config.optimizer.learning_rate == pytest.approx(rate)
    assert flatten(restore_config(config.to_dict())) == flatten(config)
    assert original.optimizer.learning_rate == 1e-4


def test_overrides_take_the_type_of_their_setting_and_leave_the_original():
    original = recommended()
    words = ["steps=5", "zoom=1", "model.batch_norm=false", "model.widths=8,16", "name=12"]
    config = with_overrides(original, words)
    assert (config.steps, config.zoom, config.name) == (5, 1.0, "12")
    assert (config.model.batch_norm, config.model.widths) == (False, (8, 16))
    assert original.steps is None


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stepz=5", r"Did you mean --config\.steps\?"),
        ("learning_rate=1", r"--config\.optimizer\.learning_rate"),
        ("steps=many", "not of type int"),
        ("steps=1.5", "not of type int"),
        ("steps", "has no value"),
        ("seed=None", "not of type int"),
    ],
)
def test_a_bad_override_is_explained(override, message):
    with pytest.raises(UserError, match=message):
        with_overrides(recommended(), [override])


def test_a_demonstration_reduces_nothing_that_the_user_set():
    left = with_overrides(paper(), ["tile=256", "steps=3"]).demonstration
    assert "batch=8" in left and not [entry for entry in left if entry.startswith(("tile", "min"))]


def test_a_colon_in_the_folder_is_not_taken_for_an_argument(tmp_path):
    path = tmp_path / "C:" / "mine.py"
    path.parent.mkdir()
    path.write_text(
        "from wearjax.config.segmentation import paper\n"
        "def get_config(loss='iou'): return paper(loss=loss)\n"
    )
    assert (load_config(path).loss, load_config(f"{path}:focal").loss) == ("iou", "focal")
