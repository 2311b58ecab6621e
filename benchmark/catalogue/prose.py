"""Pieces of sentences, for captions, advice and the methods paragraph."""

from collections.abc import Iterable


def in_words(items: Iterable[object], most: int | None = None) -> str:
    """As in `a, b and c`, or with too many `a, b and 5 more`."""
    texts = [str(item) for item in items]
    if most is not None and len(texts) > most:
        texts = [*texts[:most], f"{len(texts) - most:,} more"]
    return f"{', '.join(texts[:-1])} and {texts[-1]}" if len(texts) > 1 else "".join(texts)


def lower_first(sentence: str) -> str:
    """For a sentence that is quoted inside another. An acronym or a name, as in `Spearman's`, keeps its capital."""
    first = sentence.partition(" ")[0].replace("-", "")
    is_plain_word = first.isalpha() and first.istitle()
    return sentence[0].lower() + sentence[1:] if is_plain_word else sentence
