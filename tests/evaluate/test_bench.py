import json
from pathlib import Path

import pandas as pd
import pytest
from sklearn.datasets import load_diabetes, load_iris
from tables import patients, policies

from rulemill.cli import main
from rulemill.cli.commands.bench import MODELS_HELP
from rulemill.evaluate import MODELS, read_file, read_folder

MANIFEST = {
    "iris": {"file": "iris.csv", "task": "multiclass", "target": "target", "suite": ["a"]},
    "=sum(1)": {"file": "diabetes.csv.gz", "target": "target", "outcome_columns": ["s5"]},
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    load_iris(as_frame=True).frame.to_csv("data/iris.csv", index=False)
    load_diabetes(as_frame=True).frame.to_csv("data/diabetes.csv.gz", index=False)
    Path("data/datasets.json").write_text(json.dumps(MANIFEST))


def bench(line):
    with pytest.raises(SystemExit) as stop:
        main(["bench", *line.split()])
    return stop.value.code


def test_read_folder():
    iris, diabetes = read_folder("data")
    assert (iris.task, iris.X.shape, diabetes.task) == ("multiclass", (150, 4), "regression")
    assert "s5" not in diabetes.X
    assert "s5" in list(read_folder("data", keep_outcomes=True))[1].X
    assert [table.name for table in read_folder("data", "a")] == ["iris"]


def test_a_bad_manifest_is_named():
    Path("data/datasets.json").write_text('{"iris": {"file": "iris.csv"}}')
    with pytest.raises(ValueError, match=r"datasets\.json: .*`target`"):
        list(read_folder("data"))


def test_a_folder_gives_results_and_a_page(capsys):
    assert bench("--data data --models sr4fit,tree,ripper:1 --trials 2 -o out") == 0
    results = pd.read_csv("out/results.csv")
    assert results["table"].unique().tolist() == ["iris", "'=sum(1)"]
    assert results["model"].tolist() == ["sr4fit", "sr4fit", "tree", "tree", "ripper"] * 2
    assert results["status"].tolist() == ["ok"] * 9 + ["unsupported"]
    assert Path("out/report.html").read_text(encoding="utf-8").count("<img") == 6
    printed = capsys.readouterr()
    assert "sr4fit" in printed.out and "ripper: unsupported" in printed.err


def test_one_file_and_a_second_run_that_resumes():
    line = "--data data/iris.csv --target Target --task regression --models tree --halves -o a/b"
    assert bench(f"{line} --trials 2") == 0
    first = Path("a/b/results.csv").read_bytes()
    assert pd.read_csv("a/b/results.csv").query("r2 > 0.5")["test_rows"].tolist() == [75, 75]
    assert bench(f"{line} --trials 2") == 0
    assert Path("a/b/results.csv").read_bytes() == first


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--data nowhere -o out", "nowhere: No such file"),
        ("--data . -o out", "datasets.json: No such file"),
        ("--data data/iris.csv -o out", "needs --target"),
        ("--data data/iris.csv --target kind -o out", "kind"),
        ("--data data --target target -o out", "for one file"),
        ("--data data --suite b -o out", "its suites are ['a']"),
        ("--data data --models tree,trea -o out", "no model named 'trea'"),
        ("--data data --models tree:x -o out", "after the colon"),
        ("--data data --test-size 1 -o out", "test_size"),
        ("--data data --test-size 0.3 --halves -o out", "leave out --test-size"),
        ("--data data -o data/iris.csv", "is a file"),
    ],
)
def test_mistakes_are_named_before_anything_is_written(line, message, capsys):
    assert bench(line) == 1
    assert message in capsys.readouterr().err
    assert not Path("out").exists()


def test_every_dropped_column_is_left_out(monkeypatch):
    def stop(models, tables, **options):
        seen.extend(tables[0].X)
        raise ValueError

    seen = []
    monkeypatch.setattr("rulemill.evaluate.compare", stop)
    bench("--data data/diabetes.csv.gz --target target --drop s1,s2,s3 --drop s4 -o out")
    assert seen == ["age", "sex", "bmi", "bp", "s5", "s6"]


def test_a_damaged_journal_is_named(capsys):
    Path("data/trials.sqlite").write_text("not a database")
    assert bench("--data data -o data") == 1
    assert "cannot keep trials in" in capsys.readouterr().err


def test_someone_elses_results_are_not_replaced(capsys):
    Path("data/results.csv").write_text("patient,result\n1,clear\n")
    assert bench("--data data -o data") == 1
    assert Path("data/results.csv").read_text() == "patient,result\n1,clear\n"


def test_the_help_names_every_model():
    assert ", ".join(MODELS) in MODELS_HELP


def test_survival_is_compared_by_concordance():
    X, y, _ = patients(600)
    X.join(y.astype({"died": int})).to_csv("data.csv", index=False)
    outcome = "--data data.csv --target days --event died"
    assert bench(f"{outcome} --models sr4fit,linear --trials 2 -o out") == 0
    scores = pd.read_csv("out/results.csv").groupby("model")["concordance"].mean()
    assert scores.between(0.6, 0.8).tolist() == [True, True]


@pytest.mark.parametrize(
    "loss", ["tweedie --power 1.3 --exposure years", "quantile --quantile 0.9", "huber", "gamma"]
)
def test_each_loss_is_compared_by_its_own_deviance(loss):
    X, targets = policies(6000)  # With fewer, the test rows hold too few claims to tell.
    X.assign(cost=targets[loss.split()[0]]).to_csv("data.csv", index=False)
    models = "--models sr4fit,linear,xgboost --trials 1"
    assert bench(f"--data data.csv --target cost -o out --loss {loss} {models}") == 0
    ours, *peers = pd.read_csv("out/results.csv")["d2"]
    assert 0 < ours < 1
    assert max(peers) > 0


def test_pos_label_names_the_event(capsys):
    X, y, _ = patients(300)
    X.join(y).to_csv("plain.csv", index=False)
    X.assign(days=y["days"], censored=1 - y["died"]).to_csv("coded.csv", index=False)
    options = "--target days --models sr4fit --trials 1"
    assert bench(f"--data coded.csv --event censored {options} -o coded") == 1
    assert "--pos-label" in capsys.readouterr().err
    assert bench(f"--data coded.csv --event censored --pos-label 0 {options} -o coded") == 0
    assert bench(f"--data plain.csv --event died {options} -o plain") == 0
    coded, plain = (pd.read_csv(f"{name}/results.csv") for name in ("coded", "plain"))
    assert coded["concordance"][0] == plain["concordance"][0] > 0.5
    assert bench(f"--data plain.csv --pos-label 0 {options} -o other") == 1
    assert "--pos-label needs an event" in capsys.readouterr().err


def test_a_file_is_read_at_the_targets_sheet_and_without_unknown_outcomes():
    frame = load_iris(as_frame=True).frame
    with pd.ExcelWriter("book.xlsx") as book:
        pd.DataFrame({"author": ["a", "b"], "year": [1, 2]}).to_excel(book, sheet_name="notes")
        frame.assign(target=frame["target"].mask(frame.index < 3)).to_excel(book, index=False)
    with pytest.warns(UserWarning, match="left out 3 of 150 rows"):
        dataset = read_file("book.xlsx", "target")
    assert (dataset.X.shape, dataset.task) == ((147, 4), "multiclass")
