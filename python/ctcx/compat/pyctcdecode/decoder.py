"""The names of `pyctcdecode.decoder`."""

from ctcx.compat.pyctcdecode._decoder import (
    BeamSearchDecoderCTC,
    Frames,
    LMState,
    OutputBeam,
    OutputBeamMPSafe,
    WordFrames,
    build_ctcdecoder,
)

__all__ = [
    "BeamSearchDecoderCTC",
    "Frames",
    "LMState",
    "OutputBeam",
    "OutputBeamMPSafe",
    "WordFrames",
    "build_ctcdecoder",
]
