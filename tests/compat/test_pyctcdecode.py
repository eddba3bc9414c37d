"""The drop-in for pyctcdecode, against what tests/data/record_pyctcdecode.py recorded of it."""

import json
import pickle
import shutil
import sys
import types
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import ctcx
from ctcx.compat import pyctcdecode
from ctcx.compat.pyctcdecode import Alphabet, BeamSearchDecoderCTC, LanguageModel, build_ctcdecoder

DATA = Path(__file__).parents[1] / "data"
SAVED = DATA / "pyctcdecode" / "saved"
ARPA = SAVED / "language_model" / "model.arpa"
WIDE = {"beam_width": 5000, "beam_prune_logp": -1000.0, "token_min_logp": -20.0}


def recorded(name):
    return list(map(json.loads, (DATA / "pyctcdecode" / name).read_text("utf-8").splitlines()))


CASES = recorded("cases.jsonl")
SAVED_CASE = CASES[3]  # with the saved decoder's labels and weights
LABELS, LOGITS = SAVED_CASE["labels"], np.array(SAVED_CASE["logits"])
with np.load(DATA / "speech.npz") as data:
    TOKENS = data["alphabet"].tolist()
    SPEECH = [x[:length] for x, length in zip(data["logits"], data["input_lengths"], strict=True)]


def assert_reads_as_recorded(decoder, case, form=np.array):
    beams = decoder.decode_beams(form(case["logits"]), **WIDE, **case["keywords"])[:5]
    assert [beam[0] for beam in beams] == [beam[0] for beam in case["beams"]]
    assert_allclose([x[3:] for x in beams], [x[1:] for x in case["beams"]], atol=1e-4)


def probabilities(logits):
    return np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)


@pytest.mark.parametrize("form", [np.array, probabilities])
@pytest.mark.parametrize("case", CASES)
def test_with_a_wide_beam_the_texts_and_both_scores_are_the_original_s(case, form):
    weights = case["weights"]
    decoder = build_ctcdecoder(case["labels"], None if weights is None else ARPA, **weights or {})
    assert Alphabet.build_alphabet(case["labels"]).labels == case["stored"]
    assert_reads_as_recorded(decoder, case, form)


def test_real_speech_has_the_original_s_words_and_frames():
    decoder, expected = build_ctcdecoder(TOKENS), recorded("speech.jsonl")
    assert decoder.decode_batch(None, SPEECH) == [x["text"] for x in expected]
    batch = decoder.decode_beams_batch(None, SPEECH)
    for logits, beams, original in zip(SPEECH, batch, expected, strict=True):
        assert beams == [(text, *rest) for text, _, *rest in decoder.decode_beams(logits)]
        assert decoder.decode(logits) == beams[0][0] == original["text"]
        (words, frames), (their_words, their_frames) = (
            zip(*x, strict=True) for x in (beams[0][1], original["frames"])
        )
        assert words == their_words
        # The original gives the times of any one of a text's paths, and ctcx those of the best.
        shifts = np.subtract(frames, their_frames)
        assert np.abs(shifts).max() <= 1
        assert np.median(shifts, axis=0).tolist() == [0, 0]


def test_a_folder_that_the_original_saved_loads_and_is_saved_alike(tmp_path):
    decoder = BeamSearchDecoderCTC.load_from_dir(SAVED)
    assert_reads_as_recorded(decoder, SAVED_CASE)
    assert_reads_as_recorded(pickle.loads(pickle.dumps(decoder)), SAVED_CASE)
    decoder.save_to_dir(tmp_path)
    ours, theirs = (
        {x.relative_to(folder): x.read_bytes() for x in folder.rglob("*.*")}
        for folder in (tmp_path, SAVED)
    )
    assert ours == theirs
    for model in (ARPA, None):
        with pytest.raises(FileExistsError, match="language_model exists already"):
            build_ctcdecoder(["", "a"], model).save_to_dir(tmp_path)
    assert_reads_as_recorded(BeamSearchDecoderCTC.load_from_dir(tmp_path), SAVED_CASE)


def test_a_model_that_has_no_file_is_saved_as_arpa(tmp_path):
    model = LanguageModel(ctcx.NGramModel.estimate(["a ab", "b a baa", "a"], order=2))
    decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(LABELS), model)
    decoder.save_to_dir(tmp_path)
    loaded = BeamSearchDecoderCTC.load_from_dir(tmp_path)
    (text, *_, score), expected = loaded.decode_beams(LOGITS)[0], decoder.decode_beams(LOGITS)[0]
    assert (text, score) == (expected[0], pytest.approx(expected[-1], abs=1e-4))


def test_new_weights_are_saved_in_the_model_s_own_folder(tmp_path):
    folder = shutil.copytree(ARPA.parent, tmp_path / "language_model")
    model = LanguageModel.load_from_dir(folder)
    model.reset_params(alpha=0.125)
    model.save_to_dir(folder)
    assert LanguageModel.load_from_dir(folder).alpha == 0.125
    assert (folder / ARPA.name).read_bytes() == ARPA.read_bytes()


def test_a_language_model_stays_a_key_when_its_weights_change():
    model = LanguageModel(ctcx.NGramModel(ARPA), ["a", "ab"])
    names = {model: "small"}
    model.reset_params(alpha=0.125)
    assert names[model] == "small"


def test_a_decoder_with_no_model_is_saved_too(tmp_path):
    build_ctcdecoder(LABELS).save_to_dir(tmp_path)
    assert_reads_as_recorded(BeamSearchDecoderCTC.load_from_dir(tmp_path), CASES[0])


@pytest.mark.parametrize(
    "unigrams", [b"", b"\xef\xbb\xbfa\r\nab\r\nb\r\nbaa\r\n", b"A\nAB\nB\nBAA"]
)
def test_other_forms_of_the_unigrams(unigrams, tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    (tmp_path / "language_model" / "unigrams.txt").write_bytes(unigrams)
    BeamSearchDecoderCTC.load_from_dir(tmp_path).save_to_dir(tmp_path / "again")
    for folder in (tmp_path, tmp_path / "again"):
        assert_reads_as_recorded(BeamSearchDecoderCTC.load_from_dir(folder), SAVED_CASE)


@pytest.mark.parametrize(
    ("name", "contents", "message"),
    [
        ("alphabet.json", None, "it has no alphabet.json"),
        ("alphabet.json", '["a"]', "an alphabet must have labels and is_bpe"),
        ("alphabet.json", '{"labels": ', r"alphabet\.json is not JSON"),
        ("language_model/attrs.json", "", r"attrs\.json is not JSON"),
        ("language_model/attrs.json", '{"alpha": 1}', r"attrs\.json must have"),
        ("language_model/model.arpa", None, r"must hold one \.arpa"),
        ("language_model/other.bin", "", r"must hold one \.arpa"),
        ("language_model/model.arpa", "version https://git-lfs", r"model\.arpa: line 1"),
    ],
)
def test_a_damaged_folder(name, contents, message, tmp_path):
    shutil.copytree(SAVED, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).unlink() if contents is None else (tmp_path / name).write_text(contents)
    with pytest.raises(ValueError, match=message):
        BeamSearchDecoderCTC.load_from_dir(tmp_path)


def test_the_hub_is_asked_for_the_decoder_s_files_alone(monkeypatch):
    hub, asked = pytest.importorskip("huggingface_hub"), {}
    monkeypatch.setattr(hub, "snapshot_download", lambda _, **given: asked.update(given) or SAVED)
    assert_reads_as_recorded(BeamSearchDecoderCTC.load_from_hf_hub("a/b", revision="c"), SAVED_CASE)
    assert asked["allow_patterns"] == ["alphabet.json", "language_model/*"]
    assert asked["revision"] == "c"


def test_reset_params_changes_those_that_are_given():
    decoder = build_ctcdecoder(LABELS, ARPA)
    for name, value in SAVED_CASE["weights"].items():
        decoder.reset_params(**{name: value})
    with pytest.raises(ValueError, match="must be from 0"):
        decoder.reset_params(alpha=-1.0, beta=7.0)
    assert_reads_as_recorded(decoder, SAVED_CASE)


def test_a_language_model_s_new_weights_reach_its_decoder():
    model = LanguageModel(ctcx.NGramModel(ARPA))
    decoder = BeamSearchDecoderCTC(Alphabet.build_alphabet(LABELS), model)
    decoder.reset_params(alpha=3.0)
    assert model.alpha == 3
    weights = dict(SAVED_CASE["weights"])
    model.reset_params(score_boundary=weights.pop("lm_score_boundary", None), **weights)
    BeamSearchDecoderCTC.clear_class_models()
    assert_reads_as_recorded(decoder, SAVED_CASE)


def test_the_original_s_modules_have_their_names():
    assert pyctcdecode.decoder.build_ctcdecoder is build_ctcdecoder
    assert pyctcdecode.constants.DEFAULT_BEAM_WIDTH == 100
    names = pyctcdecode.alphabet
    assert Alphabet.build_alphabet(["[UNK]", "a"]).labels[0] == names.UNK_TOKEN
    assert [bool(names.BLANK_TOKEN_PTN.match(x)) for x in ("[PAD]", "pad")] == [True, False]
    unigrams = pyctcdecode.language_model.load_unigram_set_from_arpa(ARPA)
    decoder = build_ctcdecoder(LABELS, ARPA, unigrams, **SAVED_CASE["weights"])
    assert_reads_as_recorded(decoder, SAVED_CASE)


@pytest.mark.parametrize("dtype", [np.int8, np.uint8, np.int64])
@pytest.mark.parametrize("height", [1, 20], ids=["probabilities", "logits"])
def test_integer_scores_read_as_floats_do(dtype, height):
    decoder, scores = build_ctcdecoder(LABELS), height * np.eye(4)[[2, 3, 1, 0, 2]]
    assert decoder.decode(scores.astype(dtype)) == "ab a"
    assert decoder.decode_beams(scores.astype(dtype)) == decoder.decode_beams(scores)


@pytest.mark.parametrize("fill", [0, -100])
@pytest.mark.parametrize("form", [np.array, probabilities])
def test_padding_is_not_read(form, fill):
    decoder, scores = build_ctcdecoder(LABELS), form(LOGITS)
    padded = np.pad(scores, [(0, 5), (0, 0)], constant_values=fill)
    assert decoder.decode_beams(padded) == decoder.decode_beams(scores)


def test_a_state_carries_the_history_into_the_next_call():
    decoder = build_ctcdecoder(LABELS, ARPA, lm_score_boundary=False)
    space, a, b = 50 * np.eye(4)[1:, None]
    _, state, *_, first = decoder.decode_beams(np.vstack([a, space]))[0]
    second = decoder.decode_beams(b, lm_start_state=state)[0][-1]
    assert first + second == pytest.approx(decoder.decode_beams(np.vstack([a, space, b]))[0][-1])
    assert second > decoder.decode_beams(b)[0][-1]


def test_a_hotword_that_cannot_be_spelled_is_left_out_with_a_warning():
    decoder = build_ctcdecoder(LABELS)
    with pytest.warns(UserWarning, match="cannot spell the hotword 'R2D2'") as caught:
        found = decoder.decode_beams(LOGITS, hotwords=iter(["R2D2", "bab"]))
    assert caught[0].filename == __file__
    assert found == decoder.decode_beams(LOGITS, hotwords=["bab"])


@pytest.mark.parametrize(
    ("logits", "keywords", "error", "message"),
    [
        (LOGITS[:, 1:], {}, ValueError, "the alphabet's 4 classes; got 3"),
        (LOGITS[None], {}, ValueError, r"must have shape \[T, V\]"),
        (LOGITS * np.nan, {}, ValueError, "got nan in frame 0"),
        (LOGITS, {"beam_prune_logp": 10}, ValueError, "beam_prune_logp must be 0 or less"),
        (LOGITS, {"hotwords": "ab"}, TypeError, "hotwords must be a list"),
        (LOGITS, {"lm_start_state": object()}, TypeError, "lm_start_state must come from"),
    ],
)
def test_bad_input(logits, keywords, error, message):
    with pytest.raises(error, match=message):
        build_ctcdecoder(LABELS).decode(logits, **keywords)


def test_transformers_speech_pipeline_gives_word_timestamps(tmp_path, monkeypatch):
    """The manual's recipe, for a tiny model whose output is replaced by real scores."""
    transformers, torch = map(pytest.importorskip, ["transformers", "torch"])
    (tmp_path / "vocab.json").write_text(json.dumps({x: n for n, x in enumerate(TOKENS)}))
    config = transformers.Wav2Vec2Config(
        **dict(vocab_size=len(TOKENS), hidden_size=16, num_hidden_layers=0, conv_dim=(4,) * 7),
        **dict(num_conv_pos_embeddings=4, num_conv_pos_embedding_groups=2),
    )
    transformers.Wav2Vec2ForCTC(config).save_pretrained(tmp_path)
    tokenizer = transformers.Wav2Vec2CTCTokenizer(tmp_path / "vocab.json")
    tokenizer.save_pretrained(tmp_path)
    settings = transformers.Wav2Vec2FeatureExtractor().to_dict()
    settings["processor_class"] = "Wav2Vec2ProcessorWithLM"
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    # For such a model, transformers loads the original's decoder if it can.
    original = types.SimpleNamespace(load_from_dir=lambda _: "the original's decoder")
    monkeypatch.setitem(sys.modules, "kenlm", types.ModuleType("kenlm"))
    monkeypatch.setitem(sys.modules, "pyctcdecode", types.ModuleType("pyctcdecode"))
    sys.modules["pyctcdecode"].BeamSearchDecoderCTC = original

    name = str(tmp_path)
    decoder = build_ctcdecoder(tokenizer.get_vocab(), ARPA, alpha=0.0, beta=0.0)
    features = transformers.AutoFeatureExtractor.from_pretrained(name)
    listen = transformers.pipeline(
        "automatic-speech-recognition",
        name,
        feature_extractor=features,
        decoder=decoder,
        device="cpu",
    )
    assert listen.decoder is decoder
    listen.model.lm_head.register_forward_hook(lambda *_: torch.from_numpy(SPEECH[1])[None])
    found = listen(np.ones(16_000, np.float32), return_timestamps="word")
    assert found["text"] == recorded("speech.jsonl")[1]["text"]
    assert [(x["text"], x["timestamp"]) for x in found["chunks"]] == [
        (word, pytest.approx((start / 50, end / 50)))
        for word, (start, end) in decoder.decode_beams(SPEECH[1])[0][2]
    ]
