"""Errors that the command reports in a few lines, with no traceback."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class UserError(ValueError):
    """A mistake that the user can put right. The message names the cause and the remedy."""


class MissingLabel(UserError):
    """A reader did not find the label that was named, which is fine in an unlabelled split."""


class Interrupted(Exception):
    """Training was stopped by a signal, after saving."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message, status)
        self.message, self.status = message, status


def listing(names: Iterable[object], most: int = 12) -> str:
    """Names for a message, cut short when there are many."""
    quoted = [repr(str(name)) for name in names]
    more = f" and {len(quoted) - most} more" if len(quoted) > most else ""
    return ", ".join(quoted[:most]) + more if quoted else "none"


def unknown(kind: str, name: str, known: Iterable[str], where: str = "") -> UserError:
    """The error for a name that is not among the known ones."""
    known = list(known)
    close = get_close_matches(name, known, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    place = f" in {where}" if where else ""
    return UserError(f"no {kind} {name!r}{place}.{hint} Available: {listing(known, 30)}.")


@contextmanager
def configuring(what: str) -> Iterator[None]:
    """Turn a constructor's complaint about free-form options into an error that names them."""
    try:
        yield
    except UserError:
        raise
    except (TypeError, ValueError, RuntimeError) as error:
        raise UserError(f"{what} cannot be used: {error}") from error


@contextmanager
def reading(path: Path, *failures: type[Exception]) -> Iterator[None]:
    """Turn a library's complaint about a file into an error that names the file."""
    failures += (ValueError, OSError, EOFError)
    try:
        yield
    except UserError:
        raise
    except failures as error:
        raise UserError(f"{path} cannot be read as a {path.suffix} file: {error}") from error
