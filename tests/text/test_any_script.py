"""Scores that spell a text decode to it, align with it, and earn it as a hotword.

That must hold for any script and any way to mark words. Each case draws its own vocabulary, and
cuts the text into tokens here, so nothing depends on how ctcx would spell it.
"""

# ruff: noqa: RUF001 (letters that look like others are the point here)

import itertools
import random
import string
import unicodedata
from typing import NamedTuple

import numpy as np
import pytest

import ctcx
from selection import THOROUGH

SEEDS = 10 if THOROUGH else 2

TEXTS = {
    "English": "don't feed the dog's well-known brother",
    "punctuated": 'Tom & Jerry paid $1,234.50 (in cash), "at once"!',
    "German": "über die große brücke läuft ein bär",
    "Polish": "żółta łódź płynie późną nocą",
    "Turkish": "ışık küçük kızın içinde şimdi ılık değil",
    "Vietnamese": "người việt ở đây rất khỏe",
    "Yoruba": "ọ̀rẹ́ mi fẹ́ràn ẹ̀wà púpọ̀",
    "Greek": "ο δρόμος της θάλασσας είναι ήσυχος",
    "Russian": "ёжик нашёл новый белый гриб",
    "Armenian": "բարի լույս սիրելի ընկեր",
    "Georgian": "დილა მშვიდობისა ჩემო მეგობარო",
    "Hebrew": "שָׁלוֹם לְךָ חבר טוב",
    "Arabic": "أنا أُحِبُّ قراءة الكتب الآن",
    "Persian": "من کتاب\u200cها را می\u200cخوانم",
    "Hindi": "मुझे ज़रा हिंदी किताब पढ़नी है",
    "Bengali": "তোমার কোন বাড়ি কোথায় বলো",
    "Tamil": "கொஞ்சம் தண்ணீர் கொடுங்கள் போதும்",
    "Sinhala": "ශ්\u200dරී ලංකාව හොඳ රටක්",
    "Amharic": "ሰላም እንዴት ነህ ወንድሜ",
    "Tibetan": "བཀྲ་ཤིས་ བདེ་ལེགས། ཐུགས་རྗེ་ཆེ།",
    "Korean": "사랑 하는 닭과 꽃을 봤어요",
    "Chinese": "我叫章薇 你好 今天用app买𠮷菜",
    "Japanese": "私はデータが 好きです ありがとう",
    "Thai": "ผมชื่อสมศรี น้ำเย็น ขอบคุณครับ",
    "Khmer": "ខ្ញុំទៅផ្សារ អរគុណ ច្រើន",
    "Burmese": "မင်္ဂလာပါ ဦးလေး ကျေးဇူး",
    "phonetic": "bɔ̃ʒuʁ ɑ̃fɑ̃ t͡ʃaʊ ˈʃiːp",
}
# Python's `upper` knows no Turkish, and the others here would lose a letter or a contrast.
CAPITALS = {
    name: TEXTS[name].upper()
    for name in ("English", "Polish", "Vietnamese", "Yoruba", "Greek", "Russian", "Armenian")
} | {"Turkish": "IŞIK KÜÇÜK KIZIN İÇİNDE ŞİMDİ ILIK DEĞİL"}

_VISIBLE = [*range(33, 127), *range(161, 173), *range(174, 256)]
_HIDDEN = [byte for byte in range(256) if byte not in _VISIBLE]
GPT2 = {byte: chr(byte) for byte in _VISIBLE} | {x: chr(256 + i) for i, x in enumerate(_HIDDEN)}
FALLBACKS = [f"<0x{byte:02X}>" for byte in range(256)]


def cut(word, rng):
    """The word in pieces of random lengths."""
    cuts = [0, *(i for i in range(1, len(word)) if rng.random() < 0.6), len(word)]
    return [word[start:end] for start, end in itertools.pairwise(cuts)]


def sentencepiece(word, rng):
    return cut(f"▁{word}", rng)


def with_fallback_bytes(word, rng):
    """Beyond ASCII, one character in three has no piece."""
    tokens = ["▁"]
    for character in word:
        is_rare = not character.isascii() and ord(character) % 3 == 0
        tokens += [FALLBACKS[byte] for byte in character.encode()] if is_rare else [character]
    return tokens


def byte_level(word, rng):
    return cut("".join(GPT2[byte] for byte in f" {word}".encode()), rng)


def wordpiece(word, rng):
    first, *rest = cut(word, rng)
    return [first, *(f"##{piece}" for piece in rest)]


def subword_nmt(word, rng):
    *rest, last = cut(word, rng)
    return [*(f"{piece}@@" for piece in rest), last]


def letters(word, rng):
    return list(word)


class Convention(NamedTuple):
    tokens_of: object  # gives a word's tokens
    more: list  # other tokens that such a vocabulary has
    separator: str | None = None
    word_mark: str = "auto"
    space: str = " "
    singles: tuple = ()  # the forms in which a vocabulary of pieces has each character alone


CONVENTIONS = {
    "bar": Convention(letters, [], "|"),
    "space": Convention(letters, ["|", "▁"], " "),
    "named space": Convention(letters, [], "<space>"),
    "chosen": Convention(letters, [" "], "_", word_mark="_"),
    "SentencePiece": Convention(sentencepiece, ["▁", "▁一"], singles=("{}",)),
    "fallback bytes": Convention(with_fallback_bytes, ["▁一", *FALLBACKS]),
    "byte-level": Convention(byte_level, list(GPT2.values())),
    "WordPiece": Convention(wordpiece, [], singles=("{}", "##{}")),
    "subword-nmt": Convention(subword_nmt, [], singles=("{}", "{}@@")),
    "each": Convention(lambda word, rng: [word], [], word_mark="each"),
    "none": Convention(letters, [], space=""),
}


class Case(NamedTuple):
    alphabet: ctcx.Alphabet
    logits: np.ndarray
    written: str  # the text as the model writes it
    typed: list  # its words as a user gives them, perhaps in another case and Unicode form
    frames: list  # each word's start and end


def drawn(script, convention, seed):
    rng = random.Random(f"{script} {convention} {seed}")
    tokens_of, more, separator, word_mark, space, singles = CONVENTIONS[convention]
    # A byte-level vocabulary has both cases and every form, so there a user must type the model's.
    spellings = [TEXTS[script], CAPITALS.get(script, TEXTS[script])]
    written = typed = rng.choice(spellings)
    if convention not in ("byte-level", "fallback bytes"):
        typed = rng.choice(spellings)
    written = unicodedata.normalize(rng.choice(["NFC", "NFD"]), written).split()
    typed = unicodedata.normalize(rng.choice(["NFC", "NFD"]), typed).split()
    words = [tokens_of(word, rng) for word in written]

    tokens = {*itertools.chain(*words), *more, separator or "<s>", "<unk>", "<blank>"}
    tokens = sorted(tokens | {form.format(c) for form in singles for c in "".join(written)})
    rng.shuffle(tokens)
    path, frames = [], []
    for word in words:
        path += [separator] * bool(separator and path) + ["<blank>"] * rng.randint(1, 2)
        start = len(path)
        for token in word:
            path += ["<blank>"] * (len(path) > start and (path[-1] == token or rng.random() < 0.3))
            path += [token] * rng.randint(1, 2)
        frames.append((start, len(path)))
    logits = np.random.default_rng(seed).normal(size=(len(path), len(tokens))).astype(np.float32)
    logits[range(len(path)), [tokens.index(token) for token in path]] = 25
    alphabet = ctcx.Alphabet(tokens, word_mark=word_mark)
    return Case(alphabet, logits, space.join(written), typed, frames)


def composed(text):
    return unicodedata.normalize("NFC", text)


def check_decoding(case):
    (best,) = ctcx.Decoder(case.alphabet).decode(case.logits)
    assert composed(best.text) == composed(case.written)
    assert case.alphabet.decode(best.labels) == best.text


def check_encoding(case):
    text = case.alphabet.decode(case.alphabet.encode(" ".join(case.typed)))
    assert composed(text) == composed(case.written)


def check_hotwords(case):
    decoder = ctcx.Decoder(case.alphabet)
    for hotword in (" ".join(case.typed), case.typed[-1]):
        (best,) = decoder.decode(case.logits, hotwords={hotword: 3})
        assert composed(best.text) == composed(case.written)
        assert best.score - best.acoustic_score == pytest.approx(3, abs=1e-3), hotword


def check_alignment(case):
    words, gaps = ctcx.align_words(case.logits, case.typed, case.alphabet)
    assert ([word.text for word in words], gaps) == (case.typed, [])
    for word, (start, end) in zip(words, case.frames, strict=True):
        # A word mark that is a token of its own has up to three frames, which are no part of it.
        assert start <= word.start <= start + 3, word
        assert (word.end, word.confidence) == (end, pytest.approx(1, abs=1e-3)), word


@pytest.mark.parametrize("convention", CONVENTIONS)
@pytest.mark.parametrize("check", [check_decoding, check_encoding, check_hotwords, check_alignment])
def test_scores_that_spell_a_text(check, convention):
    for script, seed in itertools.product(TEXTS, range(SEEDS)):
        print(script, seed)  # so that a failure shows its case last
        check(drawn(script, convention, seed))


@pytest.mark.parametrize(
    ("heard", "more", "units", "places"),
    [
        ("我 叫 章 薇", "|", list("我叫章薇"), [0, 1, 2, 3]),
        ("a b _ a b", "", list("abab"), [0, 1, 3, 4]),
        ("h i _ Y O", "HIyo", ["HI", "yo"], [0, 3]),
        ("ɑ̃ s. a", "sɑ", ["ɑ̃", "s.", "a"], [0, 1, 2]),
        ("ㅅ ㅏ ㄹ ㅏ ㅇ", "|", ["사", "랑"], [0, 2]),
        ("a _ + _ - _ & _ b", "", list("a+-&b"), [0, 2, 4, 6, 8]),
        ("a Ġb", GPT2.values(), ["a", "b"], [0, 1]),
        ("▁ƋţŅ ▁ƌŋţ", "", ["你", "好"], [0, 1]),
        ("l | e a u | a", "", ["l'eau", "a"], [0, 6]),
        ("▁م ی ▁ر و م", "", ["می\u200cروم"], [0]),
        ("▁a <0x3D> b ▁ <0x26> ▁a", FALLBACKS, ["a=b", "&", "a"], [0, 4, 5]),
    ],
)
def test_units_that_a_model_writes_in_its_own_way_are_placed(heard, more, units, places):
    """Each token has one frame and then a blank one, and _ is the token of a space."""
    path = [token.replace("_", " ") for token in heard.split()]
    tokens = list(dict.fromkeys(["<blank>", *path, *more]))
    labels = [label for token in path for label in (tokens.index(token), 0)]
    words, gaps = ctcx.align_words(25 * np.eye(len(tokens))[labels], units, ctcx.Alphabet(tokens))
    assert ([word.start for word in words], gaps) == ([2 * place for place in places], [])
    assert min(word.confidence for word in words) > 0.99


def decomposed_capitals(letters):
    characters = unicodedata.normalize("NFD", f"{string.ascii_uppercase}{letters}")
    return ctcx.Alphabet(["<blank>", "|", *sorted(set(characters))])


@pytest.mark.parametrize(
    ("letters", "typed", "written"),
    [
        ("ÇĞİÖŞÜ", "bir ılık şiir", "BİR ILIK ŞİİR"),
        ("ÇƏĞİÖŞÜ", "bir qız", "BİR QIZ"),
        # These have a dot above, or a cedilla, for letters other than Turkish ones.
        ("ĄĆĘŁŃÓŚŹŻ", "iż nie", "IŻ NIE"),
        ("ĄČĘĖĮŠŲŪŽ", "ir tėtis", "IR TĖTIS"),
        ("ĊĠĦŻ", "iva", "IVA"),
        ("ÀÂÇÉÈÊËÎÏÔÙÛ", "ici", "ICI"),
        ("ĂÂÎŞŢ", "şi", "ŞI"),
    ],
)
def test_decomposed_capitals_dot_the_i_only_in_turkic_languages(letters, typed, written):
    alphabet = decomposed_capitals(letters)
    assert composed(alphabet.decode(alphabet.encode(typed))) == written


@pytest.mark.parametrize("words", ["kir kır", "KİR KIR"])
def test_a_language_model_tells_decomposed_turkish_capitals_apart(words):
    alphabet, (dotted, dotless) = decomposed_capitals("ÇĞİÖŞÜ"), words.split()
    lm = ctcx.NGramModel.estimate([dotted] * 5 + [dotless], order=2)
    decoder = ctcx.Decoder(alphabet, lm, lm_weight=1, word_bonus=0)
    for word in (dotted, dotless):
        (best,) = decoder.decode(25 * np.eye(len(alphabet))[alphabet.encode(word)])
        assert best.score - best.acoustic_score == pytest.approx(np.log(10) * lm.score(word), 1e-4)


def test_a_model_may_use_another_silent_class_as_its_blank():
    """fairseq's blank is <s>, although it has a <pad>."""
    alphabet = ctcx.Alphabet(["<s>", "<pad>", "</s>", "<unk>", "|", "a", "b"])
    logits = 25 * np.eye(7)[[0, 5, 0, 5, 0, 0, 4, 0, 6, 0]]
    words, gaps = ctcx.align_words(logits, "aa b", alphabet)
    assert (alphabet.blank, gaps) == (1, [])
    assert [(word.start, word.end) for word in words] == [(1, 4), (8, 9)]
