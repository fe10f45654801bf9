"""The shapes of the tools in labelled pictures."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from wearjax.data.splits import evenly
from wearjax.errors import UserError
from wearjax.io.images import DECODING_THREADS, read_sample
from wearjax.records import Mask, Sample
from wearjax.wear.shape import KnownTools, ToolShape, learn_tools, shape_of

MOST_PICTURES = 48  # spread over the data, beside as many again with a drawn edge


def known_tools(
    samples: Sequence[Sample], wear_in: Callable[[Mask], Mask] = lambda mask: mask
) -> KnownTools:
    def shape(sample: Sample) -> ToolShape | None:
        assert sample.annotation is not None
        with suppress(UserError):  # the picture's own row names the cause
            mask, edge = wear_in(sample.annotation.mask()), sample.annotation.edge()
            return shape_of(read_sample(sample), mask, scale=sample.scale, drawn_edge=edge)
        return None

    drawn = [sample for sample in samples if _has_edge(sample)]
    chosen = {x.name: x for some in (samples, drawn) for x in evenly(some, MOST_PICTURES)}
    with ThreadPoolExecutor(DECODING_THREADS) as pool:
        shapes = zip(pool.map(shape, chosen.values()), chosen.values(), strict=True)
        found = [(one, sample.tool) for one, sample in shapes if one]
    return learn_tools([one for one, _ in found], [tool for _, tool in found])


def _has_edge(sample: Sample) -> bool:
    with suppress(UserError):
        return bool(sample.annotation and sample.annotation.edge() is not None)
    return False
