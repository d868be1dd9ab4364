"""Random lines of text: captions, signs, codes, numbers, URLs and source code."""

import random
import re
import string
from collections import defaultdict
from collections.abc import Iterable

from spotter.training.synthesis.scripts import (
    LEFT_TO_RIGHT_RUN,
    RTL_SCRIPTS,
    SCRIPTS,
    UNSPACED_SCRIPTS,
    classify_text,
    normalize_label,
)
from spotter.training.synthesis.vocabulary import (
    generate_thai_syllable,
    load_homoglyph_words,
    load_source_lines,
    load_word_list,
)

_LANGUAGE_WEIGHTS = {"en": 34, "vi": 8, "de": 2, "fr": 3, "es": 3, "pt": 2, "ru": 5, "ar": 7}
_DEFAULT_LANGUAGE_WEIGHT = 0.8
_SIGN_ENGLISH_PROBABILITY = 0.6  # In addition to the weight of English among the languages.
_CHARACTER_RANGES = {"han": "\u4e00\u9fff", "japanese": "\u3041\u9fff", "hangul": "\uac00\ud7a3"}
_CORPUS_PROBABILITIES = {"other": 1.0, "thai": 0.95}  # Scripts without a word list.
_DEFAULT_CORPUS_PROBABILITY = 0.35
_NUMBER_PATTERNS = (
    "# # ## ## ### #### 19## 20## ##### #:## ##:## ##:##:## ##:##:##.## 20##-##-## ##/##/20## "
    "##.##.## #.## ##.# $#.## $## €##,## £#.## ¥### ₹### ##% #,### ###-#### (###) +## -##.#° #-# "
    "##/## ##km/h #.#kg ##mm #th No.## #×# ₽## ½ #m² ±#.# ₩#,### 1#1 0#0 ##¢ §# 192.168.#.##"
).split()
_DISPLAY_PATTERNS = "##:## ##:## #:## ##:##:## 1#:#1 #### ##.# ### ## # #.## ##-## -##".split()
_URL_PATTERNS = (
    "www.{}{}.com www.{}.com {}.org/{} https://{}.io/{}?id=7 http://www.{}.net/{}_2 {}@{}.com "
    "@{}_{} #{}{} /{}/{}.py {}.{}.co.uk"
).split()
_OPERATORS = "== != <= >= -> => && || += :: << >> ; {} [] () ~ ^ \\ ` | _ * & % $ # @".split()
_SYMBOLS = string.punctuation + "€£¥¢₹₽₩¿¡«»°§©®™×÷±—•·→←²³½„"
_SENTENCE_ENDINGS = [*"......,??!!:;", "...", "...", "...", "..", "?!", "!!"]
_WRAPPERS = (
    '"{}" "{}" ({}) [{}] \'{}\' «{}» •_{} {}® ©_{} >>_{} {}_→ {}_& |_{} {}\'s {}™ <{}> *{}*'
).split()
_CJK_WRAPPERS = '《{}》 「{}」 「{}」 （{}） 【{}】 "{}" 『{}』 ({}) {}〜'.split()
# Words that begin with a capital I or a lowercase l, which many fonts draw alike.
_I_WORDS = "I I I I I'm I'll I'd I've It It's Is If In Isn't Ian Ill Ida II III ill all let".split()
_ELISION = re.compile(r"\b([cdjlmnst]|qu) (?=\w)")
_UNACCENTED_GREEK = str.maketrans("ΆΈΉΊΌΎΏ", "ΑΕΗΙΟΥΩ")


class TextSampler:
    def __init__(self, alphabet: str = "", corpus: Iterable[str] = ()) -> None:
        """Rare CJK characters are drawn from `alphabet`; `corpus` holds further words or lines."""
        self._characters = {
            script: [character for character in alphabet if first <= character <= last]
            for script, (first, last) in zip(
                _CHARACTER_RANGES, map(tuple, _CHARACTER_RANGES.values()), strict=True
            )
        }
        self.corpus: dict[str, list[str]] = defaultdict(list)  # Keyed by script.
        for line in filter(None, map(normalize_label, corpus)):
            self.corpus[classify_text(line)].append(line)

    def sample_text(
        self, rng: random.Random, script: str, word_count: int, is_caption: bool
    ) -> str:
        """Return about `word_count` words in logical order; for 0, one to three characters."""
        if script == "seven_segment":
            return _fill_digits(rng, rng.choice(_DISPLAY_PATTERNS))
        if script == "source_code":
            return _sample_source_code(rng, word_count + 1)
        if word_count == 0:
            return self._sample_characters(rng, script)
        if script == "latin" and not is_caption and rng.random() < 0.17:
            words = [word.title() for word in load_word_list("en").sample_words(rng, 2)]
            tokens = [rng.choice([word, _sample_code(rng)]) for word in words]
            return " ".join([_sample_code(rng), *tokens][:word_count])
        language = _sample_language(rng, script, is_caption)
        words = self._sample_words(rng, script, language, word_count, is_caption)
        if is_caption:
            text = _compose_sentence(rng, script, language, words)
        else:
            text = _compose_sign(rng, script, words)
        return _decorate_text(rng, script, text, is_caption)

    def _sample_characters(self, rng: random.Random, script: str) -> str:
        if script == "latin":
            return rng.choice(string.digits * 3 + string.ascii_uppercase + string.ascii_letters)
        language = _sample_language(rng, script, True)
        text = "".join(self._sample_words(rng, script, language, 2, True))
        return text[: rng.choice([1, 1, 2, 3])]

    def _sample_words(
        self, rng: random.Random, script: str, language: str, count: int, is_prose: bool
    ) -> list[str]:
        corpus_probability = _CORPUS_PROBABILITIES.get(script, _DEFAULT_CORPUS_PROBABILITY)
        if script in self.corpus and rng.random() < corpus_probability:
            words = " ".join(rng.choices(self.corpus[script], k=count)).split()
            start = rng.randint(0, len(words) - count)
            return words[start : start + count]
        if language == "en" and count == 1 and rng.random() < 0.03:
            return [rng.choice(load_homoglyph_words())]
        if script == "thai":
            return [generate_thai_syllable(rng) for _ in range(count + 1)]
        if self._characters.get(script) and rng.random() < (0.3 if script == "han" else 0.15):
            characters = self._characters[script]
            return ["".join(rng.choices(characters, k=rng.randint(1, 2))) for _ in range(count)]
        if script == "latin" and not is_prose and rng.random() < 0.06:
            return ["".join(rng.choices(string.ascii_lowercase, k=rng.randint(2, 8)))]
        count += script == "japanese" and count // 2  # Its word list has many one-letter particles.
        return load_word_list(language).sample_words(rng, count, is_prose and rng.random() < 0.8)


def _sample_language(rng: random.Random, script: str, is_caption: bool) -> str:
    if script == "latin" and not is_caption and rng.random() < _SIGN_ENGLISH_PROBABILITY:
        return "en"
    languages = SCRIPTS[script].languages.split() or [""]
    weights = [_LANGUAGE_WEIGHTS.get(name, _DEFAULT_LANGUAGE_WEIGHT) for name in languages]
    return rng.choices(languages, weights)[0]


def _fill_digits(rng: random.Random, pattern: str) -> str:
    return "".join(rng.choice(string.digits) if field == "#" else field for field in pattern)


def _sample_number(rng: random.Random) -> str:
    return _fill_digits(rng, rng.choice(_NUMBER_PATTERNS))


def _sample_code(rng: random.Random) -> str:
    """Return a number, a licence plate, an identifier or a URL."""
    kind, words = rng.random(), load_word_list("en").sample_words(rng, 2)
    if kind < 0.42:
        return _sample_number(rng)
    if kind < 0.68:
        capitals, digits = string.ascii_uppercase, string.digits
        pools = [capitals] * 3 + [digits] * 3 + [capitals + digits, string.ascii_letters]
        groups = [
            "".join(rng.choices(rng.choice(pools), k=rng.randint(1, 4)))
            for _ in range(rng.randint(1, 3))
        ]
        return rng.choice(["", "", " ", "-", ".", "_"]).join(groups)
    if kind < 0.76:
        return "".join(rng.choices(string.ascii_letters + string.digits, k=rng.randint(1, 3)))
    if kind < 0.84:
        return rng.choice(_SYMBOLS).join(rng.choice([word, _sample_number(rng)]) for word in words)
    return rng.choice(_URL_PATTERNS).format(*words)


def _sample_source_code(rng: random.Random, token_count: int) -> str:
    tokens = rng.choice(load_source_lines()).split()
    start = rng.randint(0, max(len(tokens) - token_count, 0))
    tokens = tokens[start : start + token_count]
    if rng.random() < 0.35:
        tokens.insert(rng.randint(0, len(tokens)), rng.choice(_OPERATORS))
    return (" ".join(tokens) + rng.choice(["", "", "", "", ";", " {", "; }"]))[:44].strip()


def _sample_ending(rng: random.Random, script: str) -> str:
    native = SCRIPTS[script].punctuation
    return rng.choice(native if native and rng.random() < 0.78 else _SENTENCE_ENDINGS)


def _join_words(rng: random.Random, script: str, words: list[str]) -> str:
    """Join `words`; scripts without word spaces get a space between some phrases."""
    if script not in UNSPACED_SCRIPTS:
        return " ".join(words)
    spaced = [
        word + " " * (word[-1] not in "。，、！？：" and rng.random() < 0.1) for word in words
    ]
    return "".join(spaced).strip()


def _convert_to_uppercase(text: str) -> str:
    return text.upper().translate(_UNACCENTED_GREEK)


def _compose_sign(rng: random.Random, script: str, words: list[str]) -> str:
    text = _join_words(rng, script, words)
    if rng.random() < 0.08:
        text += _sample_ending(rng, script)
    return rng.choices([_convert_to_uppercase(text), string.capwords(text), text], [5, 3, 2])[0]


def _compose_sentence(rng: random.Random, script: str, language: str, words: list[str]) -> str:
    """Capitalize and punctuate `words` as a line of dialogue."""
    is_sentence_start, tokens = rng.random() < 0.8, []
    for index, word in enumerate(words, 1):
        if language == "en" and rng.random() < 0.13:
            word = rng.choice(_I_WORDS if rng.random() < 0.55 else load_homoglyph_words())
        elif language == "ar" and word.endswith("ا") and rng.random() < 0.15:
            word += "\u064b"
        is_pronoun = language == "en" and word.partition("'")[0] == "i"
        if is_sentence_start or is_pronoun or rng.random() < (0.25 if language == "de" else 0.07):
            word = word[0].upper() + word[1:]
        if index == len(words):
            word += _sample_ending(rng, script) if rng.random() < 0.72 else ""
        elif script != "thai" and rng.random() < 0.13:
            comma = {"arabic": "،", "han": "，", "japanese": "、"}.get(script, ",")
            word += rng.choice([comma, _sample_ending(rng, script)])
        is_sentence_start = word[-1] in ".?!"
        tokens.append(word)
    text = _join_words(rng, script, tokens)
    if language in ("fr", "it", "ca"):
        text = _ELISION.sub(r"\1'", text)
    if language == "fr" and rng.random() < 0.6:
        text = re.sub(r"(?<=\w)(?=[?!])", " ", text)
    if language == "es" and text[-1] in "?!":
        text = ("¿" if text[-1] == "?" else "¡") + text
    if rng.random() < 0.06:
        text = re.sub(r"(?<=\w) (?=\w)", rng.choice(["-", "-", " - ", "/"]), text, count=1)
    return _convert_to_uppercase(text) if rng.random() < 0.1 else text


def _decorate_text(rng: random.Random, script: str, text: str, is_caption: bool) -> str:
    """Randomly add a number or an English word, then a dialogue dash, music notes or brackets."""
    if rng.random() < (0.04 if script == "latin" else 0.07):
        word = load_word_list("en").sample_words(rng, 1)[0]
        word = rng.choice([word.upper(), word.title(), word])
        token = _sample_number(rng) if rng.random() < 0.65 else word
        if script not in RTL_SCRIPTS or LEFT_TO_RIGHT_RUN.fullmatch(token):
            words = text.split()
            words.insert(rng.randint(0, len(words)), token)
            text = ("" if script in ("han", "japanese") and rng.random() < 0.7 else " ").join(words)
    kind = rng.random() * (1 if is_caption else 10)
    if kind < 0.17:
        return rng.choice(["- "] * 6 + ["-", "-", "...", "— ", "."]) + text
    if kind < 0.25:
        return rng.choice(["♪ {} ♪"] * 4 + ["♪ {}", "{} ♪", "♪{}♪", "♪♪ {}"]).format(text)
    if rng.random() < 0.04 and script not in RTL_SCRIPTS:
        wrapper = rng.choice(_CJK_WRAPPERS if script in ("han", "japanese") else _WRAPPERS)
        return wrapper.replace("_", " ").format(text)
    return text
