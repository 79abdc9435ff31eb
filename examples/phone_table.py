"""Repeat the experiment of Table 5 of Somervuo's paper: words known by their phones alone.

    python examples/phone_table.py DATA

DATA is a table of speech with a row for each frame, and the columns utterance, frame, split
("train" or "test"), phone, segment (the number of that phone in the utterance), word ("pau" in a
pause) and the cepstra c1, c2 and so on. The figures in the manual are for 150 sentences from the
Debian package festvox-ru, by Nickolay V. Shmyrev, which has recordings and their phone labels.

The vocabulary is the test split's words of four phones or more. Each is cut out of its sentence.
"""

import argparse

import pandas as pd
import somervuo

import graphsom as gs

FEWEST_PHONES = 4


def spoken_words(frames, cepstra):
    """A row for each long word that is spoken: the word, its phones and its frames."""
    marks = frames[["utterance", "word"]]
    runs = frames.groupby((marks != marks.shift()).any(axis=1).cumsum())
    words = pd.DataFrame(
        {
            "word": run.word.iloc[0],
            "phones": tuple(run.drop_duplicates("segment").phone),
            "frames": run[cepstra].to_numpy(),
        }
        for _, run in runs
    )
    return words[(words.word != "pau") & (words.phones.map(len) >= FEWEST_PHONES)]


def main(arguments=None):
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", metavar="DATA", help="a Parquet file")
    frames = pd.read_parquet(parser.parse_args(arguments).data).sort_values(["utterance", "frame"])
    cepstra = list(frames.filter(regex=r"^c\d+$"))
    training, test = (
        gs.read_sequences(
            frames[frames.split == split], "utterance", "frame", cepstra, label="phone"
        )
        for split in ("train", "test")
    )
    words = spoken_words(frames[frames.split == "test"], cepstra)
    vocabulary = words.groupby("word").phones.first().to_dict()

    def words_right(som):
        recognizer = gs.WordRecognizer(vocabulary, som=som).fit(training)
        return 100 * recognizer.score(list(words.frames), words.word)

    results = [cell | {"right": words_right(som)} for cell, som in somervuo.maps(training)]
    print(f"{len(words)} spoken words, and {len(vocabulary)} in the vocabulary\n")
    somervuo.print_table("Table 5: words right, per cent", results, "right", 1)
    decoder = gs.SymbolDecoder().fit(training)
    print(f"Words right on the recognizer's own map: {words_right(None):.1f} per cent")
    print(f"Phone error rate with no vocabulary: {100 - 100 * decoder.score(test):.1f} per cent")


if __name__ == "__main__":
    main()
