from nextleg.agents.diffs import fit_diff


def added(path, lines):
    body = "".join(f"+{path} line {number}\n" for number in range(lines))
    return f"diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n{body}"


def test_a_diff_that_fits_is_left_alone():
    diff = added("a.lock", 5) + added("b.py", 5)
    assert fit_diff(diff, len(diff)) == diff


def test_source_outlasts_tests_which_outlast_data_and_lock_files():
    files = {"a.lock": 900, "data.json": 900, "tests/test_core.py": 900, "zone/my core.py": 200}
    fitted = fit_diff("".join(added(*each) for each in files.items()), 10_000)
    assert added("zone/my core.py", 200) in fitted and "tests/test_core.py line 0\n" in fitted
    assert fitted.splitlines()[1:5] == [
        "# zone/my core.py: +200 -0",
        "# tests/test_core.py: +900 -0 (cut)",
        "# data.json: +900 -0 (not shown)",
        "# a.lock: +900 -0 (not shown)",
    ]
    assert len(fitted) < 10_500


def test_one_huge_source_file_crowds_out_no_other():
    fitted = fit_diff(added("a.py", 50_000) + added("b.py", 100), 10_000)
    assert added("b.py", 100) in fitted and "a.py line 0\n" in fitted


def test_thousands_of_files_stay_within_bounds():
    fitted = fit_diff("".join(added(f"{number}.py", 200) for number in range(3000)), 10_000)
    assert "# and 2,500 more files" in fitted and len(fitted) < 30_000
