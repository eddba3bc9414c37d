"""Trains a new head for wav2vec2 on five real clips, with ctcx as the loss of transformers.

The clips are public-domain LibriVox recordings from Debian's pocketsphinx-testdata, with that
package's transcripts. Four are trained on, and the last is held out. The head starts from random
weights, since the published one already reads them.

On the last clip, both losses start at 9.587, with a character error rate of 164%. After 15 epochs
the loss is 0.133 and the rate 4.5%: it reads "HE MIGHT EVE HAVE BEE MADE AMIABLE HIMSELF".

Needs transformers and soundfile. The first run downloads facebook/wav2vec2-base-960h (380 MB).
`CTCX_TEST_WAV2VEC2=1 make test` runs it.
"""

import argparse
import re
from pathlib import Path
from typing import Any

import soundfile
import torch
from transformers import Wav2Vec2ForCTC, Wav2Vec2Processor

import ctcx
import ctcx.compat.transformers

MODEL = "facebook/wav2vec2-base-960h"
CLIPS = Path("/usr/share/pocketsphinx/test/data/librivox")


def load_clips(folder: Path, processor: Any, alphabet: ctcx.Alphabet) -> list[dict[str, Any]]:
    """Each has the model's `input_values` and `labels`, as a batch of one."""
    clips = []
    transcription = (folder / "transcription").read_text(encoding="utf-8")
    for text, name in re.findall(r"<s> (.*) </s> \((.*)\)", transcription):
        samples, rate = soundfile.read(folder / f"{name}.wav", dtype="float32")
        inputs = processor(audio=samples, sampling_rate=rate, return_tensors="pt")
        clips.append({**inputs, "labels": torch.tensor([alphabet.encode(text)])})
    return clips


@torch.inference_mode()
def show(title: str, clip: dict[str, Any], model: Any, alphabet: ctcx.Alphabet) -> None:
    output = model(**clip)
    labels, _ = ctcx.greedy_decode(output.logits[0], blank=alphabet.blank)
    reading = alphabet.decode(labels)
    rate = ctcx.error_rate(alphabet.decode(clip["labels"][0]), reading, unit="character")
    print(f"{title}: held-out loss {output.loss.item():.3f}, character error rate {rate:.1%}")
    print(f"  read as {reading[:60]!r}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clips", type=Path, default=CLIPS, help="the package's librivox folder")
    parser.add_argument("--epochs", type=int, default=15)
    arguments = parser.parse_args()
    if not (arguments.clips / "transcription").is_file():
        parser.error(f"no transcription in {arguments.clips}; install pocketsphinx-testdata")

    torch.manual_seed(0)
    processor = Wav2Vec2Processor.from_pretrained(MODEL)
    alphabet = ctcx.Alphabet(processor.tokenizer.get_vocab())
    *training, held_out = load_clips(arguments.clips, processor, alphabet)
    model = Wav2Vec2ForCTC.from_pretrained(MODEL, ctc_loss_reduction="mean")
    model.freeze_base_model()  # and it stays in eval mode, with no dropout or masking
    model.lm_head.reset_parameters()

    show("Before, by the loss of transformers", held_out, model, alphabet)
    ctcx.compat.transformers.use(model)  # the one line that switches
    show("Before, by ctcx", held_out, model, alphabet)

    optimizer = torch.optim.Adam(model.lm_head.parameters(), lr=0.01)
    for epoch in range(1, arguments.epochs + 1):
        total = 0.0
        for clip in training:
            loss = model(**clip).loss
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.item()
        print(f"epoch {epoch:2}: loss {total / len(training):.3f}", flush=True)

    show("After", held_out, model, alphabet)
    print("The transcript is", repr(alphabet.decode(held_out["labels"][0])))


if __name__ == "__main__":
    main()
