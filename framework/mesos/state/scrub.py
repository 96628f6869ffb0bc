"""Other people's messages, less the credentials, commands and environments that Mesos quotes."""

import re
from functools import lru_cache

_SECRET_NAME = r"(?:secret|passw(?:or)?d|token|credential|(?:api|access|private)[._-]?key)s?"
_RULES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # A URI's password, which may hold a slash, or a token in place of its user.
        (r"(?<=://)[^\s/:'\"]{0,200}:(?![0-9]{1,5}/)[^\s'\"]{0,2000}@", "***@"),
        (r"(?i)\b(https?://)[^\s/:'\"]{1,2000}@", r"\1***@"),
        (r"(?<=://)([^\s?'\"]{1,2000})\?[^\s'\"]+", r"\1?***"),  # A signed URI's query.
        (r"(?s)(Failed to (?:run|execute) ')(\S+) .*'(?=:)", r"\1\2 ***'"),
        (r"(?s)(Command ').*'(?= (?:exited|returned|terminated|timed out|failed))", r"\1***'"),
        # An ExecutorInfo, printed whole when a launch differs from a running executor.
        (r"(?m)^(\s*(?:value|arguments|data): )\".*\"$", r'\1"***"'),
        (r"((?:^|\s)(?:-e|--env)[ =]\w+=)\S+", r"\1***"),
        (rf"(?i)(--[\w-]{{0,30}}{_SECRET_NAME} )[^\s-]\S*", r"\1***"),
        (r"\b(Bearer|Basic) [\w+/=.~-]{12,}", r"\1 ***"),
        (rf"(?i)({_SECRET_NAME}\w{{0,30}}(?:=|\": ?))(?:\"[^\"]*\"|'[^']*'|\S+)", r"\1***"),
    )
)
_LONGEST = 16_384


@lru_cache(maxsize=1024)
def scrub(text: str) -> str:
    if len(text) > _LONGEST:  # Cut between words, so that no rule is left with half its match.
        text = text[:_LONGEST].rpartition(" ")[0] + " ..."
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return text
