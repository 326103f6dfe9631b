"""Interleaves the contenders, and prints what each adds.

    python -m benchmarks.peers [OPTION ...] [MEASURE ...]

CPU is that of all threads, through the flush after each batch. A run's figure is the mean of the quickest
quarter of its batches, since other load only ever adds time. Each figure and ratio that is printed is the
median of the runs, which have fresh processes. Two untraced processes show the noise that is left.
"""

import argparse
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from statistics import mean, median

from benchmarks.peers.contenders import (
    BASELINE,
    FLOOR,
    NOISE,
    OFFICIAL,
    OURS,
    PEERS,
    PEERS_APART,
    Contender,
    UnfitError,
    add_sdk_options,
)
from benchmarks.peers.timing import MEASURES, START_UPS, Measure, Worker, interleaved, start_ups

_UNTRACED = (BASELINE.name, NOISE.name)
_PEERS = {peer.name for peer in PEERS}


@contextmanager
def left_out_if_unfit(contender: Contender, field: list[Contender]) -> Iterator[None]:
    """Only a peer can be left out, and only on a pinned SDK."""
    try:
        yield
    except UnfitError as reason:
        if not (contender.sdk and contender.name in _PEERS):
            raise SystemExit(f"{contender.name}: {reason}") from None
        print(f"  {contender.name} is left out: {reason}", flush=True)
        field.remove(contender)


def installed(contenders: Sequence[Contender], library: str, shown: set[str]) -> list[Contender]:
    """Those that have the library. It prints the versions that are not in `shown` yet."""
    wanted = [each.with_library(library) for each in contenders]
    field = [
        each for each in wanted if library in each.modules or (library == "all" and each.name not in _PEERS)
    ]
    for contender in list(field):
        with left_out_if_unfit(contender, field):
            contender.install()
            if str(contender.bin) not in shown:
                shown.add(str(contender.bin))
                versions = ", ".join(map(" ".join, contender.versions().items()))
                print(f"  {contender.name} has {versions}", flush=True)
    return field


def compare(measure: Measure, field: list[Contender], runs: int, rounds: int) -> None:
    bases, noises, added = [], [], []
    for _ in range(runs):
        with ExitStack() as stack:
            workers = []
            for contender in list(field):
                with left_out_if_unfit(contender, field):
                    workers.append(Worker(contender, measure, stack))
            seconds = interleaved({worker.name: worker.batch for worker in workers}, rounds)
        bases.append(base := mean(seconds[name] for name in _UNTRACED))
        noises.append(abs(seconds[NOISE.name] - base))
        added.append({name: taken - base for name, taken in seconds.items()})
    print(
        f"  {'untraced':16}{median(bases) * 1e6:10,.0f} µs, ± {median(noises) * 1e6:,.0f} between baselines"
    )
    traced = {worker.name: worker.recorded for worker in workers if worker.name not in _UNTRACED}
    costs = {name: median(run[name] for run in added) for name in traced}
    for name, recorded in traced.items():
        share = median(run[name] / base for run, base in zip(added, bases, strict=True))
        counts = "   ".join(f"{kind}: {count:<3}" for kind, count in recorded._asdict().items())
        print(f"  {name:16}{costs[name] * 1e6:+10,.0f} µs {share:7.1%}   {counts}".rstrip())
    others = sorted(costs.keys() - {OURS.name, FLOOR.name}, key=costs.get)
    for name in others:
        if name == others[0] or (name == OFFICIAL.name and measure.library == "agents"):
            ratios = [run[OURS.name] / run[name] for run in added]
            each = ", ".join(f"{ratio:.2f}" for ratio in ratios)
            which = f"{name}, the lightest," if name == others[0] else name
            print(f"  {OURS.name} adds {median(ratios):.2f}x what {which} adds (runs: {each})", flush=True)


def compare_start_up(field: list[Contender], runs: int, rounds: int) -> None:
    """Logfire has no entry point, so `opentelemetry-instrument` does not load it."""
    slow = [each for each in field if each.name in _PEERS and "logfire" not in each.modules.values()]
    quick = [each for each in field if each.name not in {*_PEERS, FLOOR.name}]
    for group, times in (([quick[0], *slow], min(3, rounds)), (quick, rounds)):
        results = [start_ups(group, times) for _ in range(runs)]
        for name in results[0]:
            ratio = median(run[name] / run[BASELINE.name] for run in results)
            print(
                f"  {name:16}{median(run[name] for run in results) * 1000:10,.0f} ms {ratio:6.2f}x",
                flush=True,
            )


def main() -> None:
    names = [*MEASURES, *START_UPS]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measures", nargs="*", help=f"Default: all of {', '.join(names)}.")
    parser.add_argument("--runs", type=int, default=3, help="Default: 3.")
    parser.add_argument("--rounds", type=int, default=40, help="In each run. Default: 40.")
    add_sdk_options(parser)
    parser.add_argument(
        "--beside", metavar="COMMIT", help="Measure beside that commit, in place of the peers."
    )
    parser.add_argument(
        "--only", action="append", choices=[peer.name for peer in PEERS], help="Leave the other peers out."
    )
    options = parser.parse_args()
    if unknown := set(options.measures) - set(names):
        parser.error(f"no such measure: {', '.join(unknown)}")
    if min(options.runs, options.rounds) < 1:
        parser.error("--runs and --rounds must be at least 1")
    ours = replace(OURS, future_sdk=options.future_sdk)
    others = (FLOOR, *PEERS, *PEERS_APART)
    if options.only:
        others = tuple(each for each in others if each.name in options.only)
    if options.beside:
        others = (replace(ours, name=options.beside, folder=OURS.name, commit=options.beside),)
    contenders = [replace(each, sdk=options.sdk) for each in (BASELINE, NOISE, *others, ours)]
    shown: set[str] = set()
    for name in options.measures or names:
        print(name, flush=True)
        if name in START_UPS:
            compare_start_up(installed(contenders, START_UPS[name], shown), options.runs, options.rounds)
        else:
            field = installed(contenders, MEASURES[name].library, shown)
            compare(MEASURES[name], field, options.runs, options.rounds)


if __name__ == "__main__":
    main()
