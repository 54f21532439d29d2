"""When two pieces of text in a table are the same name."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable

from lrframe.errors import UserError, listing


def _tidy(name: object) -> str:
    return " ".join(unicodedata.normalize("NFKC", str(name)).split()).removesuffix(".")


def fold(name: object) -> str:
    """A name or category as it is compared: spaces, case and a final full stop do not count."""
    return _tidy(name).casefold()


def group(texts: Iterable[str], key: Callable[[str], Hashable], what: str) -> list[list[str]]:
    """The spellings with the same `key`, in order. Refuses those that may differ on purpose."""
    groups = defaultdict(list)
    for text in texts:
        groups[key(text)].append(text)
    for spellings in groups.values():
        if len(spellings) > 1 and not _one_word({_tidy(text) for text in spellings}):
            raise UserError(
                f"{what} {listing(spellings)} may mean one thing or several. "
                "Spell them alike, or rename one."
            )
    return list(groups.values())


def _one_word(forms: set[str]) -> bool:
    """Good and GOOD are one word. Case carries meaning in short codes: A and a, Co and CO, AaBb."""
    word = next(iter(forms)).lower()
    usual = {word, word.upper(), word.title(), word.capitalize()}
    return len(forms) == 1 or (forms <= usual and (len(word) > 2 or word == "no"))
