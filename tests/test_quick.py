from tests.support.quick import sample, unreached


def test_files_take_turns_and_second_cases_come_last():
    tests = ["a/x.py::one[1]", "a/x.py::one[2]", "a/x.py::two", "a/x.py::three", "a/y.py::one", "b/z.py::one[/]"]
    assert sample(tests, 2) == {"a/x.py::one[1]", "a/y.py::one", "b/z.py::one[/]"}
    assert set(tests) - sample(tests, 4) == {"a/x.py::one[2]"}


def test_a_package_with_no_passed_test_is_named(tmp_path):
    packages = ["store", "store/fulltext", "hosts", "hosts/pi", "hosts/rpc", "new"]
    files = [f"src/playfilo/{package}/__init__.py" for package in packages]
    for name in [*files, "tests/hosts/pi/test_a.py", "tests/hosts/rpc/test_a.py"]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert unreached(tmp_path, ["tests/store/test_a.py::t", "tests/hosts/rpc/test_a.py::t"]) == ["hosts/pi", "new"]
