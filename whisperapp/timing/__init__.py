"""When words are spoken: word times, alignment of known text, edits and live captions."""
