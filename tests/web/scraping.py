import httpx
from prometheus_client.parser import text_string_to_metric_families

get = httpx.Client(timeout=60, trust_env=False).get


def samples(text):
    return [each for family in text_string_to_metric_families(text) for each in family.samples]


def metric(url, name, **labels):
    """The sum of the samples that have these labels. None if there is none."""
    found = [
        each.value
        for each in samples(get(f"{url}metrics").text)
        if each.name == f"offerwise_{name}" and labels.items() <= each.labels.items()
    ]
    return sum(found) if found else None
