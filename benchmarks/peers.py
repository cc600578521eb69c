"""The peers, each as a function from training texts to a classifier of raw texts."""

import re
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jieba
import numpy as np
from sklearn.feature_extraction.text import CountVectorizer, HashingVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline, make_union
from sklearn.svm import LinearSVC

Texts = Sequence[str]
#: Gives the labels, and their probabilities if the peer has any.
Classify = Callable[[Texts], tuple[Sequence[str], Any]]
Peer = Callable[[Texts, Texts], Classify]

_HAN = re.compile("[\u4e00-\u9fff]")
TOKEN = re.compile(r"\w+|[^\w\s|:]")  # Vowpal Wabbit's format reserves | and :
_folder = tempfile.TemporaryDirectory(prefix="nbstream-peers-")
jieba.setLogLevel("WARNING")


def segmented(texts: Texts) -> list[str]:
    return [" ".join(jieba.cut(text)) if _HAN.search(text) else text for text in texts]


def spaced(text: str) -> str:
    return " ".join(TOKEN.findall(text.lower()))


def _new_file() -> Path:
    return Path(tempfile.mkdtemp(dir=_folder.name)) / "file"


def _scikit(model: Any, texts: Texts, labels: Texts) -> Classify:
    model.fit(texts, labels)

    def classify(texts: Texts) -> tuple[Sequence[str], Any]:
        if not hasattr(model, "predict_proba"):
            return model.predict(texts), None
        probabilities = model.predict_proba(texts)
        return model.classes_[probabilities.argmax(axis=1)], probabilities.max(axis=1)

    return classify


def hashing(longest: int = 1) -> HashingVectorizer:
    return HashingVectorizer(
        n_features=2**18, ngram_range=(1, longest), alternate_sign=False, norm=None
    )


def naive_bayes(texts: Texts, labels: Texts) -> Classify:
    return _scikit(make_pipeline(CountVectorizer(), MultinomialNB()), texts, labels)


def hashed_naive_bayes(texts: Texts, labels: Texts) -> Classify:
    model = make_pipeline(hashing(), MultinomialNB())
    classify = _scikit(model, texts, labels)
    # Otherwise every call copies the weights into this layout.
    model[-1].feature_log_prob_ = np.asfortranarray(model[-1].feature_log_prob_)
    return classify


def _words() -> TfidfVectorizer:
    return TfidfVectorizer(token_pattern=TOKEN.pattern, ngram_range=(1, 2), sublinear_tf=True)


def svm(texts: Texts, labels: Texts) -> Classify:
    return _scikit(make_pipeline(_words(), LinearSVC()), texts, labels)


def svm_with_characters(texts: Texts, labels: Texts) -> Classify:
    characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return _scikit(make_pipeline(make_union(_words(), characters), LinearSVC(C=0.5)), texts, labels)


def vowpal_wabbit(texts: Texts, labels: Texts, options: str = "--ngram 2 -b 24") -> Classify:
    """One pass through its own file driver."""
    from vowpalwabbit import Workspace

    names = sorted(set(labels))
    numbers = {name: number for number, name in enumerate(names, 1)}
    data, model = _new_file(), _new_file()
    data.write_text(
        "".join(
            f"{numbers[label]} | {spaced(text)}\n"
            for text, label in zip(texts, labels, strict=True)
        )
    )
    common = "--loss_function logistic --probabilities --quiet"
    Workspace(f"--oaa {len(names)} {options} {common} -d {data} -f {model}").finish()

    def classify(texts: Texts) -> tuple[Sequence[str], Any]:
        data, out = _new_file(), _new_file()
        data.write_text("".join(f"| {spaced(text)}\n" for text in texts))
        Workspace(f"-t -i {model} {common} -d {data} -p {out}").finish()
        probabilities = np.fromstring(out.read_text().replace(":", " "), sep=" ")[1::2].reshape(
            len(texts), -1
        )
        return np.array(names)[probabilities.argmax(axis=1)], probabilities.max(axis=1)

    return classify


def _fast_text(texts: Texts, numbers: Sequence[Sequence[int]], **options: Any) -> Any:
    """`numbers` are those of each text's labels."""
    import fasttext

    data = _new_file()
    heads = ("".join(f"__label__{number} " for number in own) for own in numbers)
    lines = (f"{head}{spaced(text)}\n" for head, text in zip(heads, texts, strict=True))
    data.write_text("".join(lines))
    options = {"epoch": 25, "wordNgrams": 2, "dim": 20, "lr": 0.5} | options
    return fasttext.train_supervised(str(data), thread=12, verbose=0, **options)


def fast_text_one_against_all(texts: Texts, labels: Sequence[Texts]) -> Callable[[Texts], Any]:
    """For several labels a text. It gives those with a probability of a half or more."""
    names = sorted(set().union(*labels))
    numbers = [list(map(names.index, own)) for own in labels]
    model = _fast_text(texts, numbers, loss="ova", dim=10, wordNgrams=1, epoch=5)
    return lambda texts: model.predict([spaced(text) for text in texts], k=-1, threshold=0.5)


def fast_text(texts: Texts, labels: Texts, **options: Any) -> Classify:
    names = sorted(set(labels))
    model = _fast_text(texts, [[names.index(label)] for label in labels], **options)

    def classify(texts: Texts) -> tuple[Sequence[str], Any]:
        found, probabilities = model.predict([spaced(text) for text in texts])
        return [names[int(best[0][9:])] for best in found], np.minimum(np.ravel(probabilities), 1)

    return classify


def river(texts: Texts, labels: Texts) -> Classify:
    from river import feature_extraction, naive_bayes

    model = feature_extraction.BagOfWords() | naive_bayes.MultinomialNB()
    for text, label in zip(texts, labels, strict=True):
        model.learn_one(text, label)
    return lambda texts: ([model.predict_one(text) for text in texts], None)
