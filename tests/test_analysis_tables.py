import re
import shutil
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pyarrow.dataset as ds
import pytest
from analysis_folders import FROZEN, ROOT, edit_json, frozen_copy, invented, queens_run
from hypothesis import given, settings
from hypothesis import strategies as st

import gaisland
from gaisland import InputError
from islands.problems.queens import count_attacks
from migration.policies.settings import Policy
from migration.store import checkpoints, files

FIRST = "000000000-000000002.arrow"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return queens_run(tmp_path_factory.mktemp("runs") / "queens")


def read_whole(path):
    run = gaisland.load(path)
    tables = run.history, run.migrations, run.restarts, run.populations(), run.solutions
    return dict(zip(files.TABLES, tables, strict=True)), run.result, run.display


def test_a_folder_of_format_1_opens_whole():
    """Every release must read this folder. Never write it again."""
    tables, result, _ = read_whole(FROZEN)
    assert {name: table.shape for name, table in tables.items()} == {
        "history": (12, 10),
        "migrations": (9, 6),
        "restarts": (1, 4),
        "populations": (36, 7),
        "solutions": (3, 4),
    }
    run = gaisland.load(FROZEN)
    assert (run.problem, run.islands, run.snapshots) == ("queens", 3, [0, 3])
    assert run.settings["restart.after"] == 8
    assert run.best().solution.tolist() == result["solution"] == [2, 5, 1, 6, 0, 3, 7, 4]
    assert tables["history"].groupby("island").evaluations.max().sum() == 194
    assert list(map(count_attacks, run.genomes())) == tables["populations"].fitness.tolist()
    assert list(map(count_attacks, run.decode(tables["solutions"].genome))) == [0, 0, 0]


def test_a_checkpoint_of_format_1_opens(tmp_path):
    checkpoint = checkpoints.read(frozen_copy(tmp_path / "run"), Policy(islands=3, seed=1), 2)
    assert (checkpoint.epoch, len(checkpoint.islands)) == (3, 3)


@pytest.mark.parametrize("name", files.TABLES)
def test_tables_equal_what_arrow_alone_reads(run, name):
    plain = ds.dataset(run.path / name, format="arrow").to_table().to_pandas()
    pd.testing.assert_frame_equal(read_whole(run.path)[0][name], plain)


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.sets(st.integers(0, 14)), st.sets(st.integers(0, 3)))
def test_filters_equal_filtering_afterwards(run, epochs, islands):
    whole = run.populations()
    kept = whole.epoch.isin(epochs) & whole.island.isin(islands)
    expected = whole[kept].reset_index(drop=True)
    pd.testing.assert_frame_equal(run.populations(epochs, islands), expected)
    assert np.array_equal(run.genomes(epochs, islands), run.genomes()[kept])


def test_negative_epochs_count_snapshots_from_the_end(run):
    assert run.snapshots == [0, 2, 4, 6, 8, 10, 12]
    assert set(run.populations(epoch=-1).epoch) == {12}
    assert set(run.populations(epoch=[0, -3]).epoch) == {0, 8}


def test_genomes_are_wide_and_match_their_fitness(run):
    genomes, rows = run.genomes(epoch=4, island=2), run.populations(epoch=4, island=2)
    assert (genomes.shape, genomes.dtype) == ((12, 20), np.int64)
    assert list(map(count_attacks, genomes)) == rows.fitness.tolist()
    assert run.best(4).fitness == count_attacks(run.best(4).solution)
    assert run.leaders(4).fitness.tolist() == run.history.query("epoch == 4").best.tolist()


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"epoch": 5}, "no snapshot of epoch 5; the nearest are 2, 4, 6"),
        ({"epoch": -8}, "no snapshot of epoch -8"),
        ({"epoch": 1.5}, "epoch: should be a whole number"),
        ({"island": 4}, "island: should be from 0 to 3"),
        ({"columns": ["fitnes"]}, "did you mean fitness"),
    ],
)
def test_a_bad_request_is_named(run, asked, message):
    with pytest.raises(InputError, match=message):
        run.populations(**asked)


def test_one_epoch_needs_neither_other_files_nor_their_memory(tmp_path):
    genomes = np.zeros((100, 1000))
    batches = [{"epoch": epoch, "genome": genomes} for epoch in range(20)]
    run = invented(tmp_path / "run", gaisland.Real(1000, 0, 1), 1, populations=batches)
    (run.path / "populations" / files.part_name(20, 29)).write_bytes(b"never opened")
    tracemalloc.start()
    rows = run.populations(epoch=7)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(rows) == 100
    assert peak < 3 * genomes.nbytes


def test_best_is_feasible_first_and_in_the_users_direction(tmp_path):
    batch = {
        "fitness": [9, 2, 5, np.nan],
        "violation": [1, 0, 0, np.inf],
        "genome": [[0], [1], [2], [3]],
    }
    genome = gaisland.Integer(1, 0, 3)
    run = invented(tmp_path / "run", genome, 1, maximize=True, populations=[batch])
    assert run.best().solution.tolist() == [2]


def test_a_mixed_genome_has_named_typed_columns(tmp_path):
    genome = gaisland.Mixed(
        rate=gaisland.Float(0, 1),
        深さ=gaisland.Int(1, 9),
        kernel=gaisland.Choice(["a", "b"]),
        limit=gaisland.Choice([None, 5]),
    )
    batch = {"fitness": [2, 1], "genome": [[0.5, 3, 1, 0], [0.25, 9, 0, 1]]}
    run = invented(tmp_path / "run", genome, 1, populations=[batch])
    rows = [genome.decode(np.array(genes)) for genes in batch["genome"]]
    assert run.genomes().to_dict("records") == rows
    assert run.genomes().dtypes.astype(str).tolist() == ["float64", "int64", "category", "object"]
    assert run.best().solution == rows[1]


def test_a_run_is_readable_from_its_first_moment(tmp_path):
    steps = gaisland.evolve(gaisland.queens(20), out=tmp_path / "run", stop={"target": None})
    next(steps)
    run = gaisland.load(tmp_path / "run")
    assert run.result is None
    assert run.history.dtypes["island"] == np.int32
    assert run.populations(epoch=-1).columns[-1] == "genome"
    next(steps)
    steps.close()
    assert run.result["stopped_by"] == "interrupted"
    assert run.history.epoch.max() == run.result["epochs"]


def test_a_file_that_a_resume_deletes_meanwhile_is_passed_over(monkeypatch):
    gone = [(4, 4, FROZEN / "history" / files.part_name(4, 4))]
    parts = files.parts
    monkeypatch.setattr(files, "parts", lambda table: parts(table) + ([gone.pop()] if gone else []))
    assert len(gaisland.load(FROZEN).history) == 12
    assert not gone


def test_origins_follow_migrants_and_nothing_else(run, tmp_path):
    alone = queens_run(tmp_path / "run", migration={"topology": "none"}).populations()
    assert (alone.origin == alone.island).all()
    rows, migrants = run.populations(), run.migrations.query("accepted")
    foreign = rows.query("origin != island").groupby(["island", "origin"]).epoch.min()
    arrived = migrants.groupby(["target", "origin"]).epoch.min()
    assert len(foreign)
    assert all(arrived[pair] <= epoch for pair, epoch in foreign.items())


def test_compare_labels_rows_with_what_differs(run, tmp_path):
    other = queens_run(tmp_path / "other", seed=2, migration={"every": 10})
    both = gaisland.compare([run.path, other])
    assert both.columns[:3].tolist() == ["run", "seed", "migration.every"]
    assert both.groupby(["run", "seed", "migration.every"], observed=True).size().to_dict() == {
        ("queens", 1, 5): 4 * 13,
        ("other", 2, 10): 4 * 7,
    }
    last = gaisland.compare({"a": run, "b": other}, "populations", epoch=-1, island=0)
    assert last.groupby("run", observed=True).epoch.agg(set).to_dict() == {"a": {12}, "b": {6}}
    frozen_copy(tmp_path / "killed").joinpath("result.json").unlink()
    results = gaisland.compare(f"{tmp_path}/*", "results").set_index("run")
    assert results.best.isna().to_dict() == {"killed": True, "other": False}
    with pytest.raises(InputError, match="no runs"):
        gaisland.compare(f"{tmp_path}/nothing*")


def truncate(file):
    file.write_bytes(file.read_bytes()[:-20])


DAMAGE = {
    "there is no folder": shutil.rmtree,
    "is not a run folder": lambda run: (run / "run.json").unlink(),
    "run.json cannot be read": lambda run: truncate(run / "run.json"),
    "has format 3": lambda run: edit_json(run / "run.json", format=3),
    "genome.size": lambda run: edit_json(run / "run.json", genome={"type": "real", "size": "x"}),
    "do not have 9 genes": lambda run: edit_json(run / "run.json", genome={"type": "", "size": 9}),
    "result.json cannot be read": lambda run: truncate(run / "result.json"),
    "result.json is damaged: best": lambda run: edit_json(run / "result.json", best="good"),
    "config.yaml: cannot be read": lambda run: (run / "config.yaml").unlink(),
    "config.yaml is damaged: islands": lambda run: (run / "config.yaml").write_text("seed: 1"),
    "beyond the 2": lambda run: (run / "config.yaml").write_text("islands: 2"),
    "display.npz is damaged": lambda run: (run / "display.npz").write_text("?"),
    "no history/schema.arrow": lambda run: shutil.rmtree(run / "history"),
    f"{FIRST} is damaged or cannot": lambda run: truncate(run / "populations" / FIRST),
    "schema.arrow is damaged": lambda run: (run / "restarts" / "schema.arrow").write_bytes(b""),
    "not a gaisland table": lambda run: pd.DataFrame({"a": [1]}).to_feather(
        run / "history" / FIRST
    ),
    "its columns are different": lambda run: shutil.copy(
        run / "history" / FIRST, run / "solutions"
    ),
    "repeats epochs": lambda run: shutil.copy(
        run / "history" / FIRST, run / "history" / files.part_name(1, 2)
    ),
}


@pytest.mark.parametrize("message", DAMAGE)
def test_damage_is_named(tmp_path, message):
    DAMAGE[message](frozen_copy(tmp_path / "run"))
    with pytest.raises(InputError, match=re.escape(message)):
        read_whole(tmp_path / "run")


def test_a_changed_byte_is_read_or_refused(tmp_path):
    run = gaisland.load(frozen_copy(tmp_path / "run"))
    file = run.path / "populations" / FIRST
    sound, refused = file.read_bytes(), 0
    for place in range(0, len(sound), 7):
        file.write_bytes(sound[:place] + bytes([sound[place] ^ 0xA5]) + sound[place + 1 :])
        try:
            run.populations()
        except InputError:
            refused += 1
    assert refused > 50


def test_reading_imports_neither_ray_nor_numba():
    code = (
        "import sys, gaisland; run = gaisland.load(sys.argv[1]); run.history, run.genomes();"
        "print(*{'ray', 'numba', 'matplotlib'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", code, FROZEN], cwd=ROOT).strip()
