"""Synthetic sequences of the kinds that sensors give."""

import numpy as np
import pandas as pd


def labelled(make, n_classes, each, seed):
    rng, labels = np.random.default_rng(seed), np.tile(np.arange(n_classes), each)
    return [make(label, rng) for label in labels], labels


def as_table(sequences, labels):
    """A row for each frame. ``labels`` has one for each sequence, or an array for each."""
    return pd.concat(
        pd.DataFrame(frames)
        .add_prefix("x")
        .assign(take=f"take{number}", step=np.arange(len(frames)), kind=label)
        for number, (frames, label) in enumerate(zip(sequences, labels, strict=True))
    ).reset_index(drop=True)


def stroke(label, rng):
    """A pen going along one of three curves, at its own pace."""
    t = np.linspace(0, 1, rng.integers(15, 25)) ** rng.uniform(0.8, 1.25)
    curve = [(t, t), (1 - t, 1 - t), (t, np.sin(np.pi * t))][label]
    return np.stack(curve, axis=1) + rng.normal(0, 0.03, (len(t), 2))


def cycle(label, rng):
    """Four states in one of three orders, from any phase, beside three loud idle columns."""
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    order = np.array([[0, 1, 2, 3], [0, 3, 2, 1], [0, 2, 1, 3]][label])
    visits = order[(rng.integers(4) + np.arange(rng.integers(5, 10))) % 4]
    states = np.repeat(corners[visits], rng.integers(5, 25, len(visits)), axis=0)
    return np.hstack([rng.normal(states, 0.35), rng.normal(0, 100, (len(states), 3))])


def vibration(label, rng):
    """One of four frequencies in noise, beside a temperature that differs from take to take."""
    t = np.arange(rng.integers(150, 300))
    phase = 2 * np.pi * [0.11, 0.13, 0.16, 0.3][label] * rng.uniform(0.95, 1.05) * t
    shaking = rng.normal(rng.uniform(0.7, 1.3) * np.sin(phase + rng.uniform(0, 7)), 0.3)
    return np.stack([shaking, rng.normal(20) + rng.normal(0, 0.02, len(t)).cumsum()], axis=1)


def event(label, rng):
    """Noise, with one of three short pulses at any time, or with none."""
    frames = rng.normal(0, 0.3, (rng.integers(100, 200), 3))
    u, first = np.linspace(0, np.pi, 20), rng.integers(len(frames) - 20)
    frames[first : first + 20, 0] += 2 * [np.sin(u), np.sin(2 * u), -np.sin(2 * u), 0 * u][label]
    return frames


def current(label, rng):
    """One of three wave forms, at an amplitude anywhere in five orders of magnitude."""
    phase = (np.arange(rng.integers(150, 300)) / 20 + rng.random()) % 1
    wave = [np.sin(2 * np.pi * phase), np.sign(phase - 0.5), 2 * phase - 1][label]
    return 10 ** rng.uniform(-3, 2) * rng.normal(3 + wave, 0.05)[:, None]


def clicks(label, rng):
    """The same clicks in the same noise, seldom or often."""
    frames = rng.normal(0, 0.1, (300, 1))
    frames[rng.choice(300, [4, 12][label], replace=False)] += 3
    return frames


SOUNDS = {"a": (0, 0), "b": (3, 0), "c": (0, 3), "d": (3, 3)}


def spoken(symbols, rng, noise=0.3):
    """The frames of a string of symbols, and the symbol of each frame."""
    labels = np.repeat(list(symbols), rng.integers(6, 12, len(symbols)))
    return rng.normal([SOUNDS[label] for label in labels], noise), labels


def babble(count, seed, noise=0.3):
    """Random strings without doubled symbols: the strings, their frames and frame labels."""
    rng = np.random.default_rng(seed)
    strings = [["abcd"[n % 4] for n in rng.integers(1, 4, 8).cumsum()] for _ in range(count)]
    return strings, *map(list, zip(*(spoken(each, rng, noise) for each in strings), strict=True))
