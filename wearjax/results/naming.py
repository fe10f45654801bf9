"""Output names that never collide, even where the file system ignores case."""

import itertools
import posixpath
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping


class Stems:
    """Gives each input name the path, less an extension, under which its outputs are written.

    `x/a.jpg` gets `x/a`. Inputs that would collide keep their extension, and get a number if that
    is not enough. A stem, once given, stays. Callers hold their own lock.
    """

    def __init__(self, names: Iterable[str], given: Mapping[str, str] | None = None) -> None:
        self._stems = dict(given or {})
        self._taken = set(map(_folded, self._stems.values()))
        new = [name for name in dict.fromkeys(names) if name not in self._stems]
        claims = Counter(_folded(_bare(name)) for name in new)
        for name in new:
            if claims[_folded(_bare(name))] == 1:
                self._give(name, _bare(name))
        for name in new:
            if name not in self._stems:
                self._give(name, name)

    def __getitem__(self, name: str) -> str:
        if name not in self._stems:
            self._give(name, _bare(name))
        return self._stems[name]

    def _give(self, name: str, wish: str) -> None:
        choices = itertools.chain([wish, name], (f"{name}~{n}" for n in itertools.count(2)))
        self._stems[name] = next(stem for stem in choices if _folded(stem) not in self._taken)
        self._taken.add(_folded(self._stems[name]))


def _bare(name: str) -> str:
    return posixpath.splitext(name)[0]


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
