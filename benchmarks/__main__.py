"""`python -m benchmarks [NAME ...]` prints the manual's table. It exits 1 if a row falls short."""

import sys

from benchmarks import commands, fetch, live, matching, waiting, wire

BENCHMARKS = {
    "none": matching.none_fits,
    "fit": matching.all_fit,
    "wire": wire.socket_to_answer,
    "growth": matching.growth,
    "live": live.start_and_idle,
    "why": commands.why,
    "help": commands.start_up,
    "declines": waiting.million_declines,
    "fetch": fetch.growth_with_hosts,
}


def main(names: list[str]) -> int:
    if unknown := set(names) - set(BENCHMARKS):
        sys.exit(f"There is no {', '.join(unknown)}. Choose from {', '.join(BENCHMARKS)}.")
    print("| Work | offerwise | Baseline | Result | Goal |\n|---|---|---|---|---|")
    short = False
    for name in names or BENCHMARKS:
        for *cells, met in BENCHMARKS[name]():
            print(f"| {' | '.join(cells)}{'' if met else ': **falls short**'} |", flush=True)
            short |= not met
    return short


sys.exit(main(sys.argv[1:]))
