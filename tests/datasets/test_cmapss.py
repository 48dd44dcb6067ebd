import gzip

import pytest

from shmkit.datasets import load_cmapss


def rows(lives):
    return "".join(
        f"{unit} {cycle} {' '.join(str(100 * unit + k) for k in range(24))}  \r\n"
        for unit, life in enumerate(lives, 1)
        for cycle in range(1, life + 1)
    )


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "train_FD003.txt.gz").write_bytes(gzip.compress(rows([4, 3]).encode()))
    (tmp_path / "test_FD003.txt").write_text(rows([2, 1]))
    (tmp_path / "RUL_FD003.txt").write_text("10 \n20 \n")
    return tmp_path


def test_engines_and_lifetimes(folder):
    X_train, X_test, y_train, y_test = load_cmapss(folder, "FD003")
    assert (y_train.tolist(), y_test.tolist()) == ([4, 3], [12, 21])
    assert X_train[1].loc[3, ["setting_1", "sensor_21"]].tolist() == [200, 223]
    assert X_test[0].index.tolist() == [1, 2]


def test_wrong_files_are_named(folder):
    with pytest.raises(FileNotFoundError, match="train_FD001"):
        load_cmapss(folder)
    (folder / "RUL_FD003.txt").write_text("10\n")
    with pytest.raises(ValueError, match="lists 1 engines"):
        load_cmapss(folder, "FD003")
    (folder / "test_FD003.txt").write_text(rows([2])[:-30])
    with pytest.raises(ValueError, match=r"test_FD003\.txt.*truncated"):
        load_cmapss(folder, "FD003")


def test_the_published_sizes(data):
    X_train, X_test, y_train, _ = load_cmapss(data / "cmapss", "FD001")
    assert (len(X_train), len(X_test), y_train.sum()) == (100, 100, 20_631)
