"""From logits to text, by a beam search with a language model and hotwords."""

import math
import operator
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from ctcx import _core
from ctcx._api.host import thread_count
from ctcx._text.alphabet import Alphabet, orthography_of
from ctcx._text.error_rate import checked_texts, error_rate
from ctcx._text.hotwords import HotwordCompiler, HotwordList
from ctcx._text.hypothesis import hypotheses_from
from ctcx._text.language import Language
from ctcx._text.lexicon import strings
from ctcx._text.lm_unit import Unit
from ctcx._text.logits import refuse_probabilities
from ctcx._text.matching import segmenter_of
from ctcx._text.ngram_model import NGramModel
from ctcx._text.sequences import sequences_of
from ctcx._text.settings import as_count, as_margin, checked_settings
from ctcx._text.stream import DecoderStream
from ctcx._text.tuning import Weights, best_weights

# `top`, `hotwords`, `hotword_weight`, `context` and `top_margin`, as a plain plan has them. A call
# that leaves them all out is spared their checks, which would take a tenth of a short search.
_DEFAULTS = 1, (), 10.0, "", math.inf


class Decoder:
    """Reads text from a model's scores by a beam search, on the CPU.

    With a language model, each word adds `lm_weight * ln P(word | history) + word_bonus` to a
    text's score. Scores, weights and margins are in nats.

    A word of the text matches one of the model in any Unicode form, and in any letter case unless
    the alphabet and the model both have the two cases. Between two spaces, the decoder takes the
    longest word that the model knows. It may cut at punctuation, and between the characters of a
    script without spaces. Punctuation that the model lacks costs nothing.

    A decoder never changes, so threads may share one. It can be pickled, and holds its language
    model as [that model's own pickle][ctcx.NGramModel] does.

    Args:
        alphabet: The acoustic model's tokens. If they have no word mark, each is a word.
        lm: A language model.
        lm_unit: What the language model's words are. `word_bonus`, hotwords and `vocabulary` count
            words whatever this is.

            - `"word"`: words. In Chinese or Thai they may also be single characters.
            - `"token"`: the alphabet's tokens, or the letters of its word pieces, with `|`,
                `<space>`, `▁` or `_` between the words of a text. MMS's models are such.
            - `"nemo"`: classes, with class i written as `chr(i + 100)`, as NeMo has word pieces.
            - `"auto"`: `"word"`, unless the model's words clearly are tokens or classes.
        lm_weight: How far the language model is trusted against the sound. It is pyctcdecode's
            `alpha`, and must not be negative.
        word_bonus: What each word earns, which makes up for a language model's liking for fewer
            words. It is pyctcdecode's `beta`, and has no effect without `lm`.
        unknown_word_cost: What to take from ln P for an unknown word, before `lm_weight` applies.
            Such a word otherwise has the probability of `<unk>`, or in a model with none, that of
            the rarest word.

            `math.inf` closes the vocabulary. The words of `vocabulary`, or else of `lm`, are then
            read and nothing else, not even a hotword or punctuation. Those that the model lacks
            count as `<unk>`. If logits of -inf rule out every such text, the result is an empty
            text with a score of -inf.
        sentence_marks: Whether the language model scores the text as a whole sentence, between
            `<s>` and `</s>`.
        vocabulary: If given, all other words count as unknown. It needs no language model. A phrase
            adds each of its words, and accents and punctuation are reduced to the alphabet as
            those of hotwords are. A word that the language model lacks brings in the parts that it
            knows, such as single Chinese characters. In a closed vocabulary, case counts if the
            alphabet has both, and words that the alphabet cannot spell get a warning.
        beam_width: The most hypotheses to keep, up to 2^20.
        beam_margin: Hypotheses this far below the best are dropped.
        class_margin: Classes this far below their frame's best are not tried. Both margins widen by
            themselves where that is needed to find `top` texts, to reach a hotword, or to keep to a
            closed vocabulary. For a hotword with a positive weight, this margin widens only where
            a hotword has begun or could begin.

    Raises:
        ValueError: If the alphabet can spell none of the words of `lm` or of `vocabulary`, or those
            two have no word in common.
    """

    __module__ = "ctcx"  # so that pickles hold the public name

    def __init__(
        self,
        alphabet: Alphabet,
        lm: NGramModel | None = None,
        *,
        lm_unit: Literal["auto"] | Unit = "auto",
        lm_weight: float = 0.5,
        word_bonus: float = 1.5,
        unknown_word_cost: float = 10.0,
        sentence_marks: bool = True,
        vocabulary: Iterable[str] | None = None,
        beam_width: int = 100,
        beam_margin: float = 10.0,
        class_margin: float = 5.0,
    ) -> None:
        self._orthography = orthography_of(alphabet)
        if lm is not None and not isinstance(lm, NGramModel):
            raise TypeError(f"lm must be a ctcx.NGramModel(path), or None; got {type(lm).__name__}")
        self._alphabet, self._lm = alphabet, lm
        self._vocabulary = None if vocabulary is None else strings("vocabulary", vocabulary)
        self._settings = checked_settings(
            lm_weight=lm_weight,
            word_bonus=word_bonus,
            unknown_word_cost=unknown_word_cost,
            sentence_marks=sentence_marks,
            beam_width=beam_width,
            beam_margin=beam_margin,
            class_margin=class_margin,
        )
        self._segmenter = segmenter_of(self._orthography)
        self._language = Language(alphabet, self._segmenter, lm, lm_unit, self._vocabulary)
        self._prepare()
        self._compile_hotwords = HotwordCompiler(self._orthography, self._segmenter)

    @property
    def alphabet(self) -> Alphabet:
        """The alphabet that it was made with."""
        return self._alphabet

    @property
    def lm(self) -> NGramModel | None:
        """Its language model, if it has one."""
        return self._lm

    @property
    def lm_unit(self) -> Unit:
        """What the language model's words are taken to be. It is never `"auto"`."""
        return self._language.unit

    @property
    def settings(self) -> dict[str, Any]:
        """The keywords that `replace` takes, with their values."""
        return dict(self._settings)

    def replace(self, **settings: Any) -> "Decoder":
        """A decoder with other weights or pruning. It shares this one's tables, so it is quick.

        Args:
            **settings: New values for `lm_weight`, `word_bonus`, `unknown_word_cost`,
                `sentence_marks`, `beam_width`, `beam_margin` or `class_margin`.
        """
        other = object.__new__(type(self))
        vars(other).update(vars(self), _settings=self._settings | checked_settings(**settings))
        other._prepare()
        return other

    def decode(
        self,
        logits: Any,
        input_lengths: Any = None,
        *,
        top: int = 1,
        hotwords: HotwordList = (),
        hotword_weight: float = 10.0,
        context: str | Iterable[str] = "",
        top_margin: float = math.inf,
        time_major: bool = False,
    ) -> list[Any]:
        """Finds the best texts of a sequence, or of each in a batch.

        A batch runs on `OMP_NUM_THREADS` threads, or else on every core, with the same results at
        any count. The search releases the GIL, and Ctrl-C stops it.

        Args:
            logits: Logits or log-probabilities, from any framework and device. One sequence is
                `[T, V]`, and a batch is `[B, T, V]` or a list of `[T, V]`. Frames at a sequence's
                end in which all classes have the same score are padding, and are left out.
            input_lengths: How many frames of each sequence count. By default they all do.
            top: The most hypotheses to give for a sequence, up to `beam_width`.
            hotwords: Words or phrases, each of which earns `hotword_weight` whenever it is read
                whole, and nothing for a part. A dict gives each its own weight, and a negative
                weight keeps a word out.

                Case, accents and punctuation are reduced to what the alphabet has, as by
                [`Alphabet.encode`][ctcx.Alphabet.encode]. Punctuation may follow a hotword, and in
                a script without spaces it may stand anywhere. One that the language model lacks
                does not pay `unknown_word_cost`. A decoder remembers its last 16 lists, so passing
                one again is cheap.
            hotword_weight: What a hotword earns, in nats.
            context: What was said before the first frame, for the language model. A string is
                reduced to the alphabet, and a list of words or phrases is taken as it is written.
            top_margin: Hypotheses this many nats below the best are left out.
            time_major: Whether a batch in one array is `[T, B, V]`.

        Returns:
            A list of [`Hypothesis`][ctcx.Hypothesis] with different texts, best first. A batch
                gives such a list for each sequence.

        Raises:
            ValueError: For a frame that counts and has NaN, +inf or nothing but -inf, for
                probabilities in place of logits, for a V that is not `len(alphabet)`, and for a
                hotword that the alphabet cannot spell, such as one with a digit that it lacks.
        """
        plan = self._plan(top, hotwords, hotword_weight, context, top_margin)
        # The search refuses bad scores itself. Only then are they checked again, to name the fault.
        arguments = logits, input_lengths, self._alphabet, time_major
        sequences, is_batch = sequences_of(*arguments, check=refuse_probabilities)
        try:
            found = plan.decode(sequences, thread_count() if is_batch else 1)
        except ValueError:
            sequences_of(*arguments)
            raise
        batch = [hypotheses_from(readings, self._orthography.space) for readings in found]
        return batch if is_batch else batch[0]

    def stream(
        self,
        *,
        top: int = 1,
        hotwords: HotwordList = (),
        hotword_weight: float = 10.0,
        context: str | Iterable[str] = "",
        top_margin: float = math.inf,
    ) -> DecoderStream:
        """Starts on one sequence whose frames come in chunks.

        The keywords are those of [`decode`][ctcx.Decoder.decode].
        """
        plan = self._plan(top, hotwords, hotword_weight, context, top_margin)
        return DecoderStream(plan, self._alphabet, self._orthography.space)

    def tune(
        self,
        logits: Any,
        references: str | Iterable[str],
        input_lengths: Any = None,
        *,
        unit: Literal["word", "character"] = "word",
        time_major: bool = False,
        **keywords: Any,
    ) -> "Decoder":
        """Finds the `lm_weight` and `word_bonus` that make the fewest errors on a batch.

        It decodes the batch about 110 times. On these data, the result is never worse than this
        decoder. Both weights are 0 unless others make fewer errors.

        Args:
            logits: A batch, as [`decode`][ctcx.Decoder.decode] takes it.
            references: What each sequence says. Case and punctuation that the alphabet lacks are
                reduced as a transcript's are, but numbers must be written as the model would.
            input_lengths: How many frames of each sequence count. By default they all do.
            unit: Whether errors are counted in words or in characters.
            time_major: Whether a batch in one array is `[T, B, V]`.
            **keywords: Other keywords of `decode`, such as `hotwords`.

        Returns:
            A decoder like this one, with those weights in its `settings`.
        """
        if self._lm is None and self._vocabulary is None:
            raise ValueError("this decoder has no language model, so it has no weights to tune")
        sequences, _ = sequences_of(logits, input_lengths, self._alphabet, time_major)
        texts = list(map(self._as_written, checked_texts("references", references)))
        if len(texts) != len(sequences):
            raise ValueError(
                f"there must be one reference for each of the {len(sequences)} sequences; got "
                f"{len(texts)}"
            )
        if not any(map(str.strip, texts)):
            raise ValueError("the references have no words, so there is nothing to tune on")

        def error_rate_at(weights: Weights) -> float:
            batch = self.replace(**weights._asdict()).decode(sequences, **keywords)
            return error_rate(texts, [found[0].text for found in batch], unit=unit)

        # An iterator would be spent by the first pass.
        keywords = {name: list(x) if isinstance(x, Iterator) else x for name, x in keywords.items()}
        current = Weights(self._settings["lm_weight"], self._settings["word_bonus"])
        return self.replace(**best_weights(error_rate_at, current)._asdict())

    def __getstate__(self) -> dict[str, Any]:
        parts = {"alphabet": self._alphabet, "lm": self._lm, "vocabulary": self._vocabulary}
        return parts | {"lm_unit": self.lm_unit} | self._settings

    def __setstate__(self, keywords: dict[str, Any]) -> None:
        Decoder.__init__(self, **keywords)

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value}" for name, value in self._settings.items())
        unit = "" if self.lm_unit == "word" else f"lm_unit={self.lm_unit!r}, "
        return f"ctcx.Decoder({self._alphabet}, {self._lm}, {unit}{settings})"

    def _as_written(self, reference: str) -> str:
        if self._orthography.characters.issuperset(reference.replace(" ", "")):
            return reference
        return self._orthography.space.join(self._orthography.reduce(reference))

    def _prepare(self) -> None:
        """Does what depends only on the settings, which would slow down every short search."""
        self._language.prepare(self._settings["unknown_word_cost"])
        keywords = self._language.search_keywords(self._settings)
        self._plain_plan = _core.SearchPlan(self._orthography.native, self._segmenter, **keywords)

    def _plan(
        self,
        top: int,
        hotwords: HotwordList,
        hotword_weight: float,
        context: str | Iterable[str],
        top_margin: float,
    ) -> _core.SearchPlan:
        if all(map(operator.is_, (top, hotwords, hotword_weight, context, top_margin), _DEFAULTS)):
            return self._plain_plan
        top, width = as_count("top", top), self._settings["beam_width"]
        if top > width:
            raise ValueError(f"top must be at most beam_width, which is {width}; got {top}")
        return self._plain_plan.for_call(
            top,
            as_margin("top_margin", top_margin),
            self._compile_hotwords(hotwords, hotword_weight),
            *self._language.spelled_context(self._settings, context),
        )
