"""Resolution of letters that look alike in several scripts, so that each word has one script."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from spotter.core.recognition import Posteriors
from spotter.read.decoding import CtcOutput, CtcPath, create_output
from spotter.read.posteriors import BLANK
from spotter.read.scripts import CYRILLIC, EAST_ASIAN_SCRIPTS, GREEK, HAN, LATIN, get_script

# Letters with equal glyphs. The second list applies to italics and to some typefaces only.
_EQUAL_GLYPHS = (
    "AАΑ BВΒ CС EЕΕ HНΗ IІΙ JЈ KКΚ MМΜ NΝ OОΟ PРΡ SЅ TТΤ XХΧ YΥ ZΖ ГΓ ПΠ ФΦ ËЁ ÏЇΪ "
    "aа cс eе iі jј oоο pр sѕ xх yу ëё ïї óό"
)
_SIMILAR_GLYPHS = "YУ mт nп uи vν kкκ"
_ARABIC_LETTERS, _PERSIAN_LETTERS = "يىك", "یک"  # Equal in some positions of a word.
_PERSIAN_ONLY_LETTERS = frozenset("پچژگٹڈڑںھہۂےۓ")
_MIN_PERSIAN_PROBABILITY = 0.95  # Of the equal letters, in a line with no Persian-only letter.
_MIN_SCRIPT_PROBABILITY = 0.9  # For a line of equal glyphs to count as Cyrillic or Greek.
_OTHER_SCRIPT_ODDS = 0.02  # Of a letter whose script differs from that of its word.
# An accent that stands beside its letter, read a second time as an apostrophe.
_ACCENT_APOSTROPHE = re.compile("'(?=[ΆΈΉΊΌΎΏ])|(?<=[ƠơƯư\u1eda-\u1ee3\u1ee8-\u1ef1])'")


def _create_mappings(groups: str) -> dict[str | None, dict[str, str]]:
    """Return, for each script, the letter that replaces each look-alike from another script."""
    mappings: dict[str | None, dict[str, str]] = defaultdict(dict)
    for group in groups.split():
        for target in group:
            mappings[get_script(target)] |= dict.fromkeys(group.replace(target, ""), target)
    return mappings


_EQUAL_MAPPINGS = _create_mappings(_EQUAL_GLYPHS)
_SIMILAR_MAPPINGS = _create_mappings(f"{_EQUAL_GLYPHS} {_SIMILAR_GLYPHS}")
_AMBIGUOUS_LETTERS = frozenset(_EQUAL_GLYPHS + _SIMILAR_GLYPHS)


def unify_scripts(output: CtcOutput, default_script: str | None) -> CtcOutput:
    """Move the probability of look-alike letters to the script of their word, and decode again.

    A word with no distinctive letter takes the script of the line, or else `default_script`.
    Full-width punctuation is kept only beside East Asian characters.
    """
    line_script = _vote_script(output.path) or default_script or _guess_script(output.path)
    labels, probabilities = output.posteriors.labels.copy(), output.posteriors.probabilities.copy()
    is_persian = _is_persian(output.path)
    for _, group in groupby(output.path, lambda character: character.text == " "):
        word = list(group)
        script = _vote_script(word)
        mapping = _SIMILAR_MAPPINGS[script] if script else _EQUAL_MAPPINGS[line_script]
        script = script or line_script
        if script not in (CYRILLIC, GREEK) and _vote_script(word) is None:
            script, mapping = LATIN, _EQUAL_MAPPINGS[LATIN]
        for index, character in enumerate(word):
            if get_script(character.text) is None:
                continue
            if script == "arabic":  # The first character in visual order ends the word.
                is_final = index == 0 or not word[index - 1].text.isalpha()
                arabic = {"ک": "ك", "ی": "ى" if is_final else "ي"}
                mapping = {"ك": "ک", "ي": "ی", "ى": "ی"} if is_persian else arabic
            for step in _get_steps(output.posteriors, character.step):
                pairs = zip(labels[step].tolist(), probabilities[step].tolist(), strict=True)
                candidates = _reweight_candidates(pairs, script, mapping)
                labels[step], probabilities[step] = -1, 0
                for rank, (label, probability) in enumerate(candidates):
                    labels[step, rank], probabilities[step, rank] = label, probability
    if not any(get_script(character) in EAST_ASIAN_SCRIPTS for character in output.text):
        labels[(labels >= ord("！")) & (labels <= ord("～"))] -= ord("！") - ord("!")
    for match in _ACCENT_APOSTROPHE.finditer(output.text):
        steps = _get_steps(output.posteriors, output.path[match.start()].step)
        labels[steps] = np.where(labels[steps] == ord("'"), BLANK, labels[steps])
    posteriors = Posteriors(labels, probabilities, output.posteriors.positions)
    return create_output(posteriors, output.weight)


def has_only_look_alikes(text: str) -> bool:
    """Return whether the Latin `text` has letters, all of which could be Cyrillic or all Greek."""
    letters = set(filter(str.isalpha, text))
    mappings = _SIMILAR_MAPPINGS[CYRILLIC], _SIMILAR_MAPPINGS[GREEK]
    return bool(letters) and any(letters <= mapping.keys() for mapping in mappings)


def _get_steps(posteriors: Posteriors, peak: int) -> range:
    """Return the steps around `peak` that have the same best label."""
    best, start, end = posteriors.labels[:, 0], peak, peak + 1
    while start and best[start - 1] == best[peak]:
        start -= 1
    while end < len(best) and best[end] == best[peak]:
        end += 1
    return range(start, end)


def _reweight_candidates(
    candidates: Iterable[tuple[int, float]], script: str | None, mapping: dict[str, str]
) -> list[tuple[int, float]]:
    """Return the labels and probabilities of a step in a word of `script`, best first."""
    letters: dict[int, float] = defaultdict(float)
    others, letter_mass = [], 0.0
    for label, probability in candidates:
        if label > 0 and get_script(chr(label)) is not None:
            letter = mapping.get(chr(label), chr(label))
            odds = 1 if _get_script_group(letter) == script else _OTHER_SCRIPT_ODDS
            letters[ord(letter)] += probability * odds
            letter_mass += probability
        elif label >= 0:
            others.append((label, probability))
    scale = letter_mass / sum(letters.values())
    others += [(label, probability * scale) for label, probability in letters.items()]
    return sorted(others, key=lambda candidate: -candidate[1])


def _get_script_group(letter: str) -> str | None:
    script = get_script(letter)
    return HAN if script in EAST_ASIAN_SCRIPTS else script


def _vote_script(path: CtcPath) -> str | None:
    """Return the script of most distinctive letters in `path`, or None if there are none."""
    votes: dict[str, float] = defaultdict(float)
    for character in path:
        script = _get_script_group(character.text)
        if script is not None and character.text not in _AMBIGUOUS_LETTERS:
            votes[script] += character.probability
    return max(votes, key=votes.__getitem__, default=None)


def _guess_script(path: CtcPath) -> str | None:
    """Return the script of a line of look-alikes: Latin, unless the model is confident."""
    letters = [character for character in path if character.text.isalpha()]
    scripts = {get_script(letter.text) for letter in letters}
    is_confident = sum(c.probability for c in letters) > _MIN_SCRIPT_PROBABILITY * len(letters)
    return scripts.pop() if len(scripts) == 1 and len(letters) > 1 and is_confident else LATIN


def _is_persian(path: CtcPath) -> bool:
    """Return whether a line in Arabic script uses the Persian and Urdu forms of yeh and kaf."""
    if _PERSIAN_ONLY_LETTERS.intersection(character.text for character in path):
        return True
    letters = [c for c in path if c.text in _ARABIC_LETTERS + _PERSIAN_LETTERS]
    persian = [c.probability for c in letters if c.text in _PERSIAN_LETTERS]
    return 2 * len(persian) > len(letters) and max(persian) > _MIN_PERSIAN_PROBABILITY
