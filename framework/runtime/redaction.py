"""Takes a job's own secrets out of other people's words, before they are printed or journalled."""

import base64
import re
from collections.abc import Callable

from framework.mesos.state.scrub import scrub
from framework.model.access import Access, Credentials
from framework.model.job import Job

# Blanking every "1" or "true" would leave no message to read, and hide nothing.
_SHORTEST_SECRET = 4
_SHORTEST_VARIABLE = 8


def redactor(job: Job, access: Access, *others: str) -> Callable[[str], str]:
    secrets: list[str | None] = [*others]
    for credentials in (access.credentials, access.operator_credentials or Credentials()):
        secrets += [credentials.secret, credentials.token]
    for group in job.groups:
        registry = group.container and group.container.registry_config
        values = [secret.value for secret in (*group.secrets, registry) if secret and secret.value]
        secrets += [*values, *(base64.b64encode(value.encode()).decode() for value in values)]
        secrets += [value for _, value in group.env if len(value) >= _SHORTEST_VARIABLE]
    known = sorted({each for each in secrets if each and len(each) >= _SHORTEST_SECRET}, key=len)
    if not known:
        return scrub
    pattern = re.compile("|".join(map(re.escape, reversed(known))))
    return lambda text: scrub(pattern.sub("***", text))
