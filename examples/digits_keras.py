"""Reads lines of handwritten digits of varying width, with `fit` on any of Keras's backends.

The model takes each line's width beside its image, and no layer sees the padding. The digits are
the 1,797 images of 8 x 8 pixels that come with scikit-learn, of which the last fifth is held out.
`KERAS_BACKEND` picks the backend.
"""

import argparse
import warnings

import keras
import numpy as np
from keras import layers
from numpy.typing import NDArray
from sklearn.datasets import load_digits

import ctcx
from ctcx.compat.keras import CTC, FrameMask, PadWithBlanks, PadWithZeros

FEWEST_DIGITS, MOST_DIGITS, WIDEST_GAP = 2, 8, 3
SIDE = 8  # of a digit, in pixels
COLUMNS_PER_FRAME = 2
BLANK = 10  # so that each digit is its own class

# The LSTM uses its mask, and warns that it does not pass it on. No later layer needs it.
warnings.filterwarnings("ignore", "Layer .* was passed an input with a mask")


def write_lines(
    images: NDArray[np.float32], values: NDArray[np.int64], count: int, random: np.random.Generator
) -> tuple[dict[str, NDArray], NDArray[np.int32]]:
    """The model's inputs, and labels padded with -1. A line's first axis runs left to right."""
    lines = np.zeros((count, MOST_DIGITS * (SIDE + WIDEST_GAP), SIDE, 1), np.float32)
    widths = np.zeros(count, np.int32)
    labels = np.full((count, MOST_DIGITS), -1, np.int32)
    for line, length in enumerate(random.integers(FEWEST_DIGITS, MOST_DIGITS + 1, count)):
        chosen = random.integers(len(values), size=length)
        ends = np.cumsum(SIDE + random.integers(WIDEST_GAP + 1, size=length))
        for image, end in zip(images[chosen], ends, strict=True):
            lines[line, end - SIDE : end, :, 0] = image.T
        labels[line, :length], widths[line] = values[chosen], ends[-1]
    return {"lines": lines, "widths": widths}, labels


def reader() -> keras.Model:
    """From lines [B, width, 8, 1] and their widths [B] to logits [B, width / 2, 11]."""
    lines = keras.Input([None, SIDE, 1], name="lines")
    widths = keras.Input([], dtype="int32", name="widths")

    # A convolution looks past the end of a line, so each one must find zeros there.
    x = layers.Conv2D(16, 3, padding="same", activation="relu")(PadWithZeros()(lines, widths))
    x = layers.MaxPooling2D(COLUMNS_PER_FRAME)(x)
    frames = widths // COLUMNS_PER_FRAME
    x = layers.Conv2D(32, 3, padding="same", activation="relu")(PadWithZeros()(x, frames))
    x = layers.Reshape([-1, 32 * SIDE // COLUMNS_PER_FRAME])(x)

    # With the mask, the backward LSTM starts at each line's own end.
    both_ways = layers.Bidirectional(layers.LSTM(48, return_sequences=True))
    x = both_ways(x, mask=FrameMask()(x, frames))

    # The logits carry the frame counts to the loss and the decoder.
    logits = PadWithBlanks(BLANK)(layers.Dense(BLANK + 1)(x), frames)
    return keras.Model({"lines": lines, "widths": widths}, logits)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--epochs", type=int, default=10, help="of 100 steps each")
    arguments = parser.parse_args()
    if arguments.epochs < 1:
        parser.error("--epochs must be at least 1")

    keras.utils.set_random_seed(0)
    random, digits = np.random.default_rng(0), load_digits()
    images, split = digits.images.astype(np.float32) / 16, len(digits.images) * 4 // 5
    training = write_lines(images[:split], digits.target[:split], 1600, random)
    held_out, labels = write_lines(images[split:], digits.target[split:], 500, random)

    model = reader()
    rate = keras.optimizers.schedules.CosineDecay(1e-2, 100 * arguments.epochs)
    model.compile(keras.optimizers.Adam(rate), CTC(blank=BLANK))
    model.fit(*training, batch_size=16, epochs=arguments.epochs, verbose=2)

    decoded, _ = ctcx.greedy_decode(model.predict_on_batch(held_out), blank=BLANK)
    alphabet = ctcx.Alphabet([*"0123456789", "<blank>"])
    texts, readings = alphabet.decode(labels), alphabet.decode(decoded)
    pairs = list(zip(texts, readings, strict=True))
    for written, read in pairs[:5]:
        print(f"written {written:{MOST_DIGITS}}  read {read}")
    print(f"Held-out lines read without a mistake: {np.mean([a == b for a, b in pairs]):.1%}")
    print(f"Error rate on their digits: {ctcx.error_rate(texts, readings, unit='character'):.1%}")


if __name__ == "__main__":
    main()
