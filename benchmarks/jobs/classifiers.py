"""Classifying sequences.

The official splits of the spoken digits (2,700 and 300 utterances) and of the Japanese vowels
(270 and 370), on one thread. Every method is at its defaults, but for this. The nearest neighbour
is graphsom's, by symmetric warping of the raw columns. hmmlearn has a Gaussian HMM of 8 states
for each class, on the columns that `PathClassifier` derives. aeon's MiniRocket needs equal
lengths, and gets the raw sequences stretched to the median length.
"""

import numpy as np

from benchmarks.measure import ours, peer, timed_once
from benchmarks.section import DATA, percent, seconds

ORDER = 60
PEERS = ("hmmlearn", "aeon")


def fit_and_predict(fit, training, labels, test):
    """The seconds of training, those of predicting, and the predictions."""
    few = np.argsort(labels, kind="stable")[:: max(1, len(labels) // 40)]
    fit([training[n] for n in few], labels[few])(test[:2])  # Compiles what needs it.
    fitted = timed_once(lambda: fit(training, labels))
    predicted = timed_once(lambda: fitted.result(test))
    return fitted.seconds, predicted.seconds, predicted.result


def path_classifier(training, labels):
    import graphsom as gs

    return gs.PathClassifier().fit(training, labels).predict


def set_medians(training, labels):
    import graphsom as gs

    return gs.TemplateClassifier().fit(training, labels).predict


def nearest_neighbour(training, labels):
    import graphsom as gs

    return gs.TemplateClassifier(n_templates=None).fit(training, labels).predict


def gaussian_hmms(training, labels):
    from hmmlearn.hmm import GaussianHMM

    classes, models = np.unique(labels), []
    for label in classes:
        own = [training[n] for n in np.flatnonzero(labels == label)]
        model = GaussianHMM(8, random_state=0)
        models.append(model.fit(np.concatenate(own), list(map(len, own))))
    return lambda test: classes[np.argmax([[m.score(x) for m in models] for x in test], axis=1)]


def minirocket(training, labels):
    from aeon.classification.convolution_based import MiniRocketClassifier
    from aeon.transformations.collection.unequal_length import Resizer

    resizer = Resizer(int(np.median(list(map(len, training)))))

    def stretched(sequences):
        return resizer.fit_transform([frames.T for frames in sequences])

    model = MiniRocketClassifier(random_state=0).fit(stretched(training), labels)
    return lambda test: model.predict(stretched(test))


def derived_columns(training, labels, test):
    """Both sets in the classifier's columns. Their weights would mean nothing to an HMM."""
    import graphsom as gs

    cheap = gs.PathClassifier((2, 2), relevance=False, discriminative_epochs=0, usage=False)
    som = cheap.fit(training, labels).maps_[0]
    return [
        [frames.astype(np.float64) for frames in som.prepare(each)] for each in (training, test)
    ]


def compare(sequences, labels, in_test):
    """For each method: the seconds of training, those of predicting, and the share right."""
    raw = [[sequences[n] for n in np.flatnonzero(side)] for side in (~in_test, in_test)]
    methods = {
        "PathClassifier": (ours, path_classifier, raw),
        "TemplateClassifier": (ours, set_medians, raw),
        "nearest neighbour": (ours, nearest_neighbour, raw),
        "hmmlearn": (peer, gaussian_hmms, derived_columns(raw[0], labels[~in_test], raw[1])),
        "MiniRocket": (peer, minirocket, raw),
    }
    results = {}
    for name, (where, fit, (training, test)) in methods.items():
        *times, predicted = where(fit_and_predict, fit, training, labels[~in_test], test)
        results[name] = (*times, np.mean(predicted == labels[in_test]))
    return results


def read(name, label):
    import graphsom as gs

    data = gs.read_sequences(DATA / name / "cepstra.parquet", "utterance", "frame", label=label)
    return data, list(data), data.labels.astype(str)


def official_splits():
    data, *digits = read("fsdd", "word")
    takes = np.array([int(name.rpartition("_")[2]) for name in data.ids])
    yield "spoken digits", 0.99, *digits, takes < 5
    data, *vowels = read("japanese_vowels", "speaker")
    yield "Japanese vowels", 0.98, *vowels, data.metadata["split"].to_numpy() == "test"


def run(section):
    rows = []
    for name, goal, sequences, labels, in_test in official_splits():
        kept = slice(None, None, section.size(1, len(labels) // 130))
        results = compare(sequences[kept], labels[kept], in_test[kept])
        for method, (training, predicting, right) in results.items():
            rows.append((name, method, f"{right:.1%}", seconds(training), seconds(predicting)))
        section.at_least(f"PathClassifier, {name}", results["PathClassifier"][2], goal, percent)
    section.table(("data", "method", "right", "training", "predicting"), rows)


def print_speakers_left_out():
    """Six more splits of the digits, which take too long for the benchmark page."""
    data, sequences, labels = read("fsdd", "word")
    speakers = data.metadata["speaker"].to_numpy()
    folds = [compare(sequences, labels, speakers == speaker) for speaker in np.unique(speakers)]
    for method in folds[0]:
        shares = [fold[method][2] for fold in folds]
        print(f"{method}: {np.mean(shares):.1%}, from {min(shares):.1%} to {max(shares):.1%}")
