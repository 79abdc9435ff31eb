"""Rebuild Tables 2, 3 and 4 of Somervuo's paper on the Free Spoken Digit Dataset.

    python examples/spoken_digit_tables.py DATA

DATA is the folder "recordings" of https://github.com/Jakobovski/free-spoken-digit-dataset
(CC BY-SA 4.0), which needs graphsom's audio extra. Or it is a table of their cepstra, with the
columns utterance, frame, speaker and word. Each speaker is left out in turn.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import somervuo

import graphsom as gs


def read(path):
    if path.is_dir():
        return gs.read_audio(path, pattern="{word}_{speaker}_{take}", label="word")
    return gs.read_sequences(path, sequence="utterance", order="frame", label="word")


def measure(words):
    """A result for each speaker and map, and each speaker's accuracy with no map."""
    speakers = words.metadata["speaker"].to_numpy()
    results, unquantized = [], []
    for speaker in np.unique(speakers):
        print(f"Leaving out {speaker}", file=sys.stderr)
        training, test = words[speakers != speaker], words[speakers == speaker]
        templates = gs.TemplateClassifier().fit(training)
        unquantized.append(100 * templates.score(test))
        for cell, som in somervuo.maps(training):
            encoding, prototypes = som.encode(test), som.prototypes
            right = 100 * templates.score([prototypes[p] for p in encoding.paths], test.labels)
            results.append(
                cell | {"count": len(som.edges), "error": encoding.error, "right": right}
            )
    return results, unquantized


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", metavar="DATA", type=Path)
    results, unquantized = measure(read(parser.parse_args(arguments).data))
    somervuo.print_table("Table 2: edges", results, "count", 0)
    somervuo.print_table("Table 3: error along the edges", results, "error", 2)
    somervuo.print_table("Table 4: words right, per cent", results, "right", 1)
    print(f"Words right with no map: {np.mean(unquantized):.1f} per cent")


if __name__ == "__main__":
    main()
