"""The calls of pyctcdecode 0.5.0, over [`ctcx.Decoder`][ctcx.Decoder].

Weights that were tuned for it carry over, its saved folders load, and KenLM is not needed. A text
may differ where pruning decides it, and in these ways:

- A phrase among the hotwords earns its weight once, when it is read whole. The original splits it
  into words.
- A text that ends in a space does not pay for an empty word.
- In a model with no `<unk>`, an unknown word has the probability of the rarest one, and not 1e-100.
- A word's frames are those of the text's most probable path.
- Tokens such as `<s>` and `<unk>` never reach the text.

The modules `alphabet`, `constants`, `decoder` and `language_model` lack `MultiLanguageModel`,
`AbstractLanguageModel`, `HotwordScorer`, `verify_alphabet_coverage`, and the types and constants of
the original's own search. The classes lack `model_container`, `parse_directory_contents`,
`JSON_ATTRS`, `serializable_attrs`, `score`, `score_partial_token` and `get_start_state`.

The speech pipeline of transformers 5 takes this decoder. Pass the feature extractor too, or the
pipeline replaces the decoder with pyctcdecode's where that is installed.

```python
listen = transformers.pipeline(
    "automatic-speech-recognition",
    name,
    feature_extractor=transformers.AutoFeatureExtractor.from_pretrained(name),
    decoder=BeamSearchDecoderCTC.load_from_hf_hub(name),
)
listen("talk.wav", return_timestamps="word")
```
"""

from ctcx.compat.pyctcdecode.alphabet import Alphabet
from ctcx.compat.pyctcdecode.decoder import BeamSearchDecoderCTC, build_ctcdecoder
from ctcx.compat.pyctcdecode.language_model import LanguageModel

__all__ = ["Alphabet", "BeamSearchDecoderCTC", "LanguageModel", "build_ctcdecoder"]
