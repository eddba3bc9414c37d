"""Each main job from start to end, on real scores. ci/package runs these on a fresh install."""

import json
import shutil
import subprocess
import sysconfig
import wave
from pathlib import Path

import numpy as np
import pytest

import ctcx

with np.load(Path(__file__).parent / "data" / "calls.npz") as data:
    TOKENS, TEXTS = data["alphabet"].tolist(), data["texts"].tolist()
    PROMPTS = np.split(data["logits"].astype(np.float32), np.cumsum(data["lengths"])[:-1])
ALPHABET = ctcx.Alphabet(TOKENS)
# Prompts without digits, which the model spells out.
SPOKEN = [pair for pair in zip(PROMPTS, TEXTS, strict=True) if not set(pair[1]) & set("0123456789")]


def command(*arguments, folder):
    """Runs the program that the install made."""
    program = shutil.which("ctcx", path=sysconfig.get_path("scripts"))
    return subprocess.check_output([program, *arguments], cwd=folder, encoding="utf-8")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds the vocabulary, and a language model that `ctcx lm` has made of the texts."""
    folder = tmp_path_factory.mktemp("jobs")
    vocabulary = {token: index for index, token in enumerate(TOKENS)}
    (folder / "vocab.json").write_text(json.dumps(vocabulary), encoding="utf-8")
    (folder / "texts.txt").write_text("\n".join(TEXTS), encoding="utf-8")
    command("lm", "texts.txt", "--alphabet", "vocab.json", "-o", "lm.arpa", folder=folder)
    return folder


def test_training_lowers_the_loss(speech):
    features, *targets = speech
    features = features.astype(np.float32) / 10
    weight, losses = np.zeros((len(TOKENS),) * 2, np.float32), []
    for _ in range(5):
        loss, gradient = ctcx.ctc_loss_and_grad(features @ weight, *targets, reduction="mean")
        weight -= 1e-4 * np.einsum("btf,btv->fv", features, gradient)
        losses.append(float(loss))
    assert np.all(np.diff(losses) < 0)


def test_aligning_finds_each_word_within_its_prompt():
    logits, texts = zip(*SPOKEN[:5], strict=True)
    words = ctcx.align_words(np.concatenate(logits), " ".join(texts), ALPHABET).words
    ends = np.cumsum([len(x) for x in logits])
    expected = [index for index, text in enumerate(texts) for _ in text.split()]
    assert [np.searchsorted(ends, word.end) for word in words] == expected


def test_decoding_makes_fewer_errors_with_the_language_model(folder):
    logits, texts = zip(*SPOKEN, strict=True)
    references = [ALPHABET.decode(ALPHABET.encode(text)) for text in texts]
    without, with_model = (
        ctcx.error_rate(references, [decoder.decode(x)[0].text for x in logits])
        for lm in (None, ctcx.NGramModel(folder / "lm.arpa"))
        for decoder in [ctcx.Decoder(ALPHABET, lm)]
    )
    assert with_model < without


def test_the_command_aligns_and_transcribes_a_sound_file(folder):
    """The scores are given, so the sound only has to be as long as they are."""
    pytest.importorskip("av")
    logits, text = SPOKEN[0]
    np.save(folder / "scores.npy", logits)
    (folder / "text.txt").write_text(text, encoding="utf-8")
    with wave.open(str(folder / "sound.wav"), "wb") as sound:
        sound.setparams((1, 2, 16_000, 0, "NONE", ""))
        sound.writeframes(np.zeros(320 * len(logits), np.int16).tobytes())
    scores = "--scores", "scores.npy", "--vocabulary", "vocab.json"

    subtitles = command("align", "sound.wav", "text.txt", *scores, folder=folder)
    lines = [x for x in subtitles.splitlines() if not x.isdigit() and " --> " not in x]
    assert " ".join(lines).split() == text.split()
    heard = command("transcribe", "sound.wav", *scores, "--lm=lm.arpa", "-ftxt", folder=folder)
    assert heard.upper().split() == ALPHABET.decode(ALPHABET.encode(text)).split()
