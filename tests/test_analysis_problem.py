"""What plots and findings say of a user's problem, whose true answers are known."""

import dataclasses
import json
import math
import shutil

import numpy as np
import pytest
from analysis_folders import FROZEN, edit_json, history_of, invented
from matplotlib.figure import Figure
from test_analysis_plots import Page, command, drawn

import gaisland
from gaisland import Choice, Float, InputError, Int, Mixed, Problem, Real
from gaisland.analysis.plots.kinds import OF_PROBLEMS
from islands.core.objectives import Objectives

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")
QUICK = {"seed": 1, "executor": "threads", "workers": 1}
MARKUP = "<script>$^_$</script>"


def valley(x):
    """Only the sum of x[1] and x[2] counts, x[3] wants to pass its bound, and x[4] is unused."""
    if x[0] < -3:
        return np.nan
    return 1 + 10 * (x[0] - 1) ** 2 + (x[1] + x[2]) ** 2 + (5 - x[3]) + 0 * x[4]


def room(x):
    return np.array([x[0] - 0.5, x[3] - 7])


def accuracy(x):
    if x["kernel"] == MARKUP and x["depth"] > 6:
        raise RuntimeError("diverged")
    return 1 - (math.log10(x["rate"]) + 3) ** 2 / 9 + x["depth"] / 50 - (x["kernel"] != "rbf") / 2


def solve(problem, evaluations, **config):
    return gaisland.solve(problem, stop={"evaluations": evaluations}, **QUICK | config)


def said(run, **options):
    found = gaisland.findings(run, **options)
    return {f.topic: " ".join(str(g) for g in found if g.topic == f.topic) for f in found}


@pytest.fixture(scope="module")
def compiled(tmp_path_factory):
    problem = Problem(Real(5, -5, 5), valley, constraint=room, compile=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gaisland.survey.SECONDS", 1e9)  # A busy machine would get a shorter survey.
        return solve(problem, 200_000, out=tmp_path_factory.mktemp("runs") / "valley")


@pytest.fixture(scope="module")
def tuned():
    genome = Mixed(
        {MARKUP: Float(0, 1)},
        rate=Float(1e-6, 1, log=True),
        depth=Int(1, 12),
        kernel=Choice(["linear", "rbf", MARKUP]),
        order=gaisland.Permutation(3),
    )
    problem = Problem(genome, accuracy, maximize=True, compile=False, name=MARKUP)
    keys = {"search": {"type": "de"}, "evaluation": {"on_error": "skip", "parallel": 1}}
    return solve(problem, 1500, islands=2, population=40, **keys)


def test_a_compiled_run_shows_each_parameters_part(compiled):
    table, found = gaisland.load(compiled.run_dir).parameters(), said(compiled.run_dir)
    assert table.verdict.iloc[[0, 3, 4]].tolist() == ["well determined", "at a bound", "loose"]
    assert set(table.verdict.iloc[1:3]) <= {"loose", "partly determined"}
    assert found["bounds"].startswith("x[3] is at its upper bound, 5: if it can be widened")
    assert found["correlations"].count(" with ") == found["correlations"].count("x[1] with x[2] (-")
    assert "constraint[0] has no slack" in found["constraints"]
    assert "where x[0] is below -3, 100% did" in found["failures"]


def test_a_survey_holds_true_scores_and_is_no_part_of_the_run(compiled):
    survey = gaisland.load(compiled.run_dir).survey
    assert (np.abs(survey.genes) <= 5).all()
    assert np.allclose(survey.scores[:, 1], list(map(valley, survey.genes)), equal_nan=True)
    scored = ~np.isnan(survey.scores[:, 1])
    assert np.allclose(survey.inequalities[scored], list(map(room, survey.genes[scored])))
    again = solve(compiled.problem, 200_000)
    assert (again.best, again.evaluations) == (compiled.best, 200_000)
    assert gaisland.load(again).survey is not None


def test_a_slow_or_plain_fitness_is_never_surveyed(compiled, tuned):
    slow = dataclasses.replace(compiled, evaluations=1000, search_seconds=60.0, run_dir=None)
    assert gaisland.load(slow).survey is gaisland.load(tuned).survey is None


def test_within_sets_what_counts_as_near_best(compiled):
    row = gaisland.load(compiled).parameters(within=10).loc["x[0]"]
    # The best has x[0] = 0.5, at its constraint, and 10 more is reached at 1 - sqrt(1.25).
    assert 1 - 1.25**0.5 <= row.least < 0.1
    assert row.greatest == pytest.approx(0.5)


def test_slack_is_drawn_for_each_constraint(compiled):
    ax = drawn(compiled, "constraints")
    assert [tick.get_text() for tick in ax.get_yticklabels()] == ["constraint[0]", "constraint[1]"]
    assert np.allclose(ax.collections[1].get_offsets()[:, 0], [0, 2], atol=1e-6)


def test_a_result_outlives_its_folder(compiled, tmp_path):
    result = solve(compiled.problem, 20_000, out=tmp_path / "run")
    shutil.rmtree(tmp_path / "run")
    assert len(gaisland.overview(result, Figure()).axes) == 4


def test_a_damaged_survey_is_named(compiled, tmp_path):
    run = shutil.copytree(compiled.run_dir, tmp_path / "run")
    np.savez(run / "survey.npz", genes=np.zeros(3))
    assert "survey.npz is damaged" in command("show", run).output
    (run / "survey.npz").unlink()
    assert "x[3] is at its upper bound" in command("show", run).output


def test_mixed_parameters_keep_their_names_types_and_scales(tuned):
    table, found = gaisland.load(tuned).parameters(), said(tuned)
    assert table.index.tolist() == [MARKUP, "rate", "depth", "kernel"]
    assert table.verdict.tolist() == ["loose", "well determined", "at a bound", "well determined"]
    assert table.best.tolist()[2:] == [12, "rbf"]
    assert f"kernel is {MARKUP} and depth is 7 or more, 100% did" in found["failures"]
    _, rate, depth, _ = drawn(tuned, "parameters").child_axes
    assert (rate.get_xscale(), depth.get_xscale()) == ("log", "linear")
    dots = np.vstack([line.get_xydata() for line in rate.lines if line.get_label() != "failed"])
    trials = tuned.trials.query("status == 'ok'")
    assert set(map(tuple, dots)) == set(zip(trials.rate, trials.value, strict=True))
    failures = drawn(tuned, "failures")
    assert {failures.get_xlabel(), failures.get_ylabel()} == {"kernel", "depth"}
    assert len(failures.lines[1].get_xdata()) == tuned.nan_evaluations


def test_users_text_stays_text_in_the_report_and_the_notebook(tuned, tmp_path):
    page = Page(gaisland.report(tuned, tmp_path / "a.html"))
    assert "There is no plot of constraints, since" in page.text
    (tmp_path / "b.html").write_text(tuned._repr_html_(), "utf-8")
    table = Page(tmp_path / "b.html")
    assert "script" not in page.tags
    assert table.tags == {"table", "tr", "th", "td"}
    assert all(text in table.text for text in (f"{MARKUP}: ", "kernel: 'rbf'", "1,500"))
    assert "Solved: best 0" in gaisland.load(FROZEN)._repr_html_()


def test_agreement_alone_does_not_make_a_parameter_well_determined(tmp_path):
    """The second gene has no effect, but has drifted to one value as the first converged."""
    rng, snapshots = np.random.default_rng(0), []
    for epoch in range(12):
        genes = 0.5 + rng.uniform(-0.5, 0.5, (60, 2)) / 3**epoch
        snapshots += [{"epoch": epoch, "genome": genes, "fitness": (genes[:, 0] - 0.5) ** 2}]
    run = invented(tmp_path / "run", Real(2, 0, 1), 1, populations=snapshots)
    assert run.parameters(within=1e-9).verdict.tolist() == ["well determined", "unclear"]


def test_failures_at_random_are_given_no_place():
    def flaky(x):
        return np.nan if hash(x[0]) % 5 == 0 else float(x @ x)

    result = solve(Problem(Real(4, -1, 1), flaky, compile=False), 600, search={"type": "de"})
    assert said(result)["failures"].endswith("with no clear pattern in the parameters.")


def test_under_noise_luck_does_not_narrow_a_range():
    def rough(x):
        return x[0] ** 2 + np.random.normal(0, 0.5)

    result = solve(Problem(Real(2, -10, 10), rough, noisy=True, compile=False), 1500)
    row = gaisland.load(result).parameters().loc["x[0]"]
    assert -2 < row.least < -0.15 < 0.15 < row.greatest < 2


def test_many_parameters_are_cut_down_to_the_clearest(tmp_path):
    genes = np.random.default_rng(0).random((2000, 200))
    members = {"genome": genes, "fitness": genes[:, 150] + 0.5 * genes[:, 7]}
    run = invented(tmp_path / "run", Real(200, 0, 1), 1, populations=[members])
    panels = drawn(run, "parameters").child_axes
    assert [panel.get_xlabel() for panel in panels[:2]] == ["x[150]", "x[7]"]
    assert len(panels) <= 12
    assert len(drawn(run, "ranges").get_yticklabels()) <= 10
    assert drawn(run, "parameters", parameters="x[3]").child_axes[0].get_xlabel() == "x[3]"


def test_a_format_1_folder_has_plots_but_no_bounds(tmp_path):
    old = FROZEN.with_name("format-1-searches") / "constrained"
    assert gaisland.load(old).parameters().low.isna().all()
    assert "kept no constraint's amount" in Page(gaisland.report(old, tmp_path / "a.html")).text


@pytest.mark.parametrize("kind", OF_PROBLEMS)
def test_a_plot_that_does_not_apply_says_why(tmp_path, kind):
    answer = command("plot", FROZEN, "--kind", kind, "-o", tmp_path / "a.png")
    assert (answer.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert f"{kind} does not apply, since" in answer.output
    if kind != "constraints":  # A run that has saved nothing yet gives an empty plot.
        assert drawn(invented(tmp_path / "run", Real(2, 0, 1), 1), kind).get_title("left")


@pytest.mark.parametrize(
    ("kind", "options", "message"),
    [
        ("parameters", {"parameters": ["rat"]}, "did you mean rate"),
        ("ranges", {"within": -1}, "should be a number, 0 or more"),
        ("learning", {"against": "time"}, "against: 'time' is unknown"),
        ("failures", {"against": "seconds"}, "applies to learning"),
        ("ancestry", {}, "needs a run folder"),
    ],
)
def test_a_bad_option_is_named(tuned, kind, options, message):
    with pytest.raises(InputError, match=message):
        drawn(tuned, kind, **options)


@pytest.mark.parametrize("against", ["evaluations", "seconds"])
def test_a_curve_runs_against_another_clock(tuned, against):
    epochs = tuned.history.groupby("epoch")
    times = epochs.evaluations.sum() if against == "evaluations" else epochs.seconds.max()
    ax = drawn(tuned, "learning", against=against)
    assert np.array_equal(ax.collections[1].get_segments()[0][:, 0], times)
    assert ax.get_xlabel().startswith(against)


def test_several_runs_give_a_median_and_quartiles_per_setting(tmp_path):
    for size in 10, 20:
        for seed, best in enumerate([[9, 5, 1], [8, 7, 6], [30, 2, 40], [7, 3]]):
            config = {"seed": seed, "population": size, "search": {"elites": size // 10}}
            history = history_of(size / 10 * np.c_[best], violation=np.c_[best] == 30)
            invented(tmp_path / f"{size}-{seed}", Real(1, 0, 1), 1, config=config, history=history)
    ax = drawn(f"{tmp_path}/*", "learning")
    assert [line.get_label() for line in ax.lines] == [
        "population=10 (4 runs)",
        "population=20 (4 runs)",
    ]
    # An infeasible best counts as the worst, and a run that has ended keeps its last value.
    assert ax.lines[0].get_xydata().tolist() == [[100, 8.5], [200, 4], [300, 2.5]]
    band = ax.collections[0].get_paths()[0].vertices
    assert {1.75, 3.75} <= set(band[band[:, 0] == 300, 1])
    runs = sorted(tmp_path.iterdir())
    assert drawn({"mine": runs[:3]}, "learning").lines[0].get_label() == "mine (3 runs)"
    assert command("plot", *runs, "--by", "seed", "-o", tmp_path / "a.png").exit_code == 0
    edit_json(runs[0] / "run.json", maximize=True)
    assert "different objectives" in command("plot", *runs, "-o", tmp_path / "b.png").output


def test_the_commands_name_their_files_after_the_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command("plot", FROZEN, "--kind", "learning")
    command("report", FROZEN)
    assert {file.name for file in tmp_path.iterdir()} == {"format-1-learning.png", "format-1.html"}


def test_show_names_the_stops_of_a_route(tmp_path):
    names = np.array(["=Depot", "Zürich", "007", "Mill, The"])
    problem = gaisland.tsp([[0, 0], [5, 5], [0, 5], [5, 0]], names=names)
    result = gaisland.solve(problem, out=tmp_path / "run", stop={"generations": 1}, **QUICK)
    assert " -> ".join(names[result.solution]) in command("show", result.run_dir).output
    assert json.loads(command("show", result.run_dir, "--json").output)["best"] == 20


def test_the_progress_bar_changes_nothing(capsys):
    problem = Problem(Real(5, -5, 5), lambda x: float(x @ x), compile=False)
    quiet = solve(problem, 200)
    assert capsys.readouterr() == ("", "")
    assert solve(problem, 200, progress=True).best == quiet.best
    out, bar = capsys.readouterr()
    assert not out
    assert all(text in bar.split("\r")[-1] for text in ("100%", "200 evaluations, best "))


def test_a_huge_start_does_not_flatten_the_progress(tmp_path):
    best = np.c_[[1e8, 7, 3, 1, 0.7]]
    run = invented(tmp_path / "run", Real(1, 0, 1), 1, history=history_of(best))
    low, high = drawn(run, "learning").get_ylim()
    assert 0.1 < low < 0.7 < 7 < high < 100


def test_a_run_with_nothing_feasible_shows_its_violation(tmp_path):
    history = history_of(np.c_[[1, 2, 3]], violation=np.c_[[9, 5, 4]])
    ax = drawn(invented(tmp_path / "run", Real(1, 0, 1), 1, history=history), "learning")
    assert ax.get_ylabel() == "violation"
    assert ax.collections[0].get_segments()[0][:, 1].tolist() == [9, 5, 4]


def test_a_run_that_failed_gets_no_advice_on_its_search(tmp_path):
    run = shutil.copytree(FROZEN, tmp_path / "run")
    edit_json(run / "result.json", stopped_by="error", solved=False)
    found = gaisland.findings(run)
    assert str(found[0]) == "The run ended in an error after 194 evaluations."
    assert not any(finding.advice for finding in found)


def test_a_printed_result_says_how_it_ended():
    towns = gaisland.Permutation(["New York", "Old Town"])
    optimizer = gaisland.Optimizer(towns, seed=1, search={"type": "ga"})
    (trial,) = optimizer.ask()
    optimizer.tell(trial, gaisland.Outcome(3.0, constraint=[0.25, -2]))
    text = str(optimizer.result)
    assert text.startswith(", ".join(f"'{town}'" for town in trial.x))
    assert "constraint[0] is broken by 0.25\nconstraint[1] has a slack of 2\nNo feasible" in text
    assert "None" not in text


def test_a_printed_front_shows_every_objective():
    names = {f"a_rather_long_name_{i}": "min" for i in range(4)}
    front = gaisland.Front.of(Objectives.of(names), np.eye(4), np.zeros(4), np.ones((4, 200)))
    assert str(front).split()[:6] == [*names, "island", "solution"]


def test_a_limit_is_not_rounded_past_the_failures(tmp_path):
    genes = np.concatenate([np.linspace(0, 1, 50), 1 + 1e-7 * np.arange(1, 51)])
    members = {"genome": genes[:, None], "fitness": np.where(genes > 1 + 3.05e-6, np.nan, genes)}
    run = invented(tmp_path / "run", Real(1, 0, 2), 1, populations=[members])
    assert "where x[0] is above 1.000003, 100% did" in said(run)["failures"]
