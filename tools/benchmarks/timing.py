"""Timing rivals side by side on a noisy machine."""

import time


def race(contenders, rounds=7):
    """Each function's best time in seconds. They take turns, so that all meet the same noise."""
    best = dict.fromkeys(contenders, float("inf"))
    for _ in range(rounds + 1):  # the first round also warms up
        for name, run in contenders.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def show(what, ours, floor, against):
    print(f"{what:44} {1e3 * ours:9.2f} ms {ours / floor:6.2f}x {against}", flush=True)
