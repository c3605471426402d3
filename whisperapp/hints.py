"""What to tell someone who gives an unknown option: often it is faster-whisper's, whisperX's or openai-whisper's."""

from collections.abc import Callable, Collection
from difflib import get_close_matches
from functools import wraps
from string import Formatter

from .errors import OptionError

# The other tools' names, and the advice for them. Our own names stand in braces.
_ADVICE = {
    "model_size_or_path whisper_arch model_size name": "use {model}",
    "compute_type fp16 torch_dtype dtype": "use {precision}",
    "cpu_threads": "use {threads}",
    "device_index": "put the index in {device}, as in cuda:1",
    "num_workers": "calls from several threads share batches without it; {batch_size} sets how many windows",
    "download_root model_dir cache_dir": "set HF_HUB_CACHE to the folder for downloads, or give a folder as {model}",
    "local_files_only model_cache_only": "set HF_HUB_OFFLINE=1",
    "use_auth_token hf_token token": "{speakers} needs no token, and a private model takes HF_TOKEN",
    "vad_filter": "use {vad}, which is on by default",
    "vad_parameters vad_options vad_method vad_model vad_onset vad_offset": "{vad} is on or off, and has no settings",
    "chunk_length chunk_size chunk_length_s": "windows are cut in pauses, at up to 30 s, and need no setting",
    "diarize diarization num_speakers": "use {speakers}: auto, or their number",
    "min_speakers max_speakers": "give {speakers} a range: the least and the most",
    "diarize_model": "use {speaker_model}",
    "log_prob_threshold": "use {logprob_threshold}",
    "temperatures temperature_increment_on_fallback": "give {temperature} the list of temperatures for retries",
    "num_beams": "use {beam_size}",
    "sample_len": "use {max_new_tokens}",
    "prompt": "use {initial_prompt}",
    "carry_initial_prompt": "{initial_prompt} always applies to every window",
    "prompt_reset_on_temperature": "with {condition_on_previous_text}, doubtful text is never passed on",
    "suppress_blank": "use {begin_suppress_tokens}; an empty list allows a blank",
    "suppress_numerals": "give the digits' token ids to {suppress_tokens}",
    "clip_timestamps": "use {start} and {end}",
    "align_model no_align interpolate_method return_char_alignments": "{word_timestamps} needs no second model",
    "return_timestamps": "segments always have times, and {word_timestamps} gives them to words",
    "language_detection_threshold language_detection_segments": "{language} takes a shortlist, or else needs no help",
    "prepend_punctuations append_punctuations": "punctuation joins its word without a setting",
    "hallucination_silence_threshold": "text over silence is dropped without a setting",
    "log_progress print_progress verbose": "the command shows progress; in Python, give a function as progress",
    "asr_options decode_options": "give each option by its own name",
    "segment_resolution": "cues are shaped by {max_line_width}, {max_line_count} and {max_duration}",
}
FOREIGN = {name: advice for names, advice in _ADVICE.items() for name in names.split()}


def hint(name: str, known: Collection[str], spell: Callable[[str], str] = repr) -> str | None:
    """Advice for an unknown name, if there is any. `spell` writes one of our names as the user would give it."""
    if advice := FOREIGN.get(name):
        return advice.format_map({ours: spell(ours) for _, ours, _, _ in Formatter().parse(advice) if ours})
    close = [each for each in known if name and each.startswith(name)][:3] or get_close_matches(name[:60], known, n=1)
    return f"did you mean {' or '.join(map(spell, close))}?" if close else None


def options_by_name[**P, T](function: Callable[P, T]) -> Callable[P, T]:
    """faster-whisper also takes its options by position. Those get our own error."""
    most = function.__code__.co_argcount

    @wraps(function)
    def checked(*given: P.args, **named: P.kwargs) -> T:
        if len(given) > most:
            raise OptionError(f"{function.__name__} takes its options by name, as in language='en'")
        return function(*given, **named)

    return checked
