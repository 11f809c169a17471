"""The adapters for Maven and Gradle, which write JUnit XML unasked."""

import re
from collections import Counter

from nextleg.orchestrator.proof.reports import ReportedTest, RunnerReport, read_junit

from .protocol import Invocation, Planted, Runner

_TEST = re.compile(
    r"@Test\s+(?:@\w+(?:\([^()]*\))?\s+|public |internal )*(?:void|fun) (\w+|`[^`]+`)\([^()]*\)[\w\s,.]*\{"
)
_COMPILE_ERROR = re.compile(r"^(?:\[ERROR\] |e: (?:file://)?)?(\S+\.(?:java|kt)):(?:\[\d|\d+: error|\d+:\d)", re.M)


class JvmRunner(Runner):
    suffixes = (".java", ".kt")
    filters = r"-D(it\.)?test=|[gG]roups=|--tests\b"
    skips = r"(?i)@Ignore|disabled|enabled|assum|abort|skip"
    manifests: tuple[str, ...]
    reports: tuple[str, ...]
    """Patterns for the XML files, from a module's folder."""

    def instrument(self, run: Invocation) -> None:
        if any(map(run.named, self.manifests)):
            (run.out / f"{self.name}.start").touch()

    def read(self, run: Invocation, output: str) -> list[RunnerReport]:
        if not (start := run.out / f"{self.name}.start").exists():
            return []
        # A project below `src` is a test's data, and may fail on purpose.
        modules = {match[1] for path in run.paths if (match := re.match(r"(|.*?/)(src/|pom\.xml$)", path))}
        files = [file for module in modules for each in self.reports for file in (run.checkout / module).glob(each)]
        # One that was committed, or left by `setup`, says nothing about this run.
        files = sorted(file for file in files if file.lstat().st_ctime_ns > start.stat().st_mtime_ns)
        report = read_junit(files, f"from {self.name}", run.checkout) if files else RunnerReport()
        sources = [path for path in run.paths if path.endswith(self.suffixes)]
        homes = {re.sub(r".*?src/\w+/\w+/|\.\w+$", "", path).replace("/", "."): path for path in sources}
        cases = [
            case.but(id=case.id.removesuffix("()"), file=homes.get(re.split(r"\$|::", case.id)[0], ""))
            for case in report.cases
        ]
        uncompiled = run.paths.intersection(_COMPILE_ERROR.findall(output))
        if re.search("COMPILATION ERROR|Compilation (failed|failure|error)", output):
            cases += [ReportedTest(id=path, outcome="broken", file=path) for path in sorted(uncompiled)]
        return [report.but(runner=self.name, cases=cases)] if files or cases else []

    def written_tests(self, text: str) -> list[str]:
        is_plain = re.search(r"\bclass \w+Tests?\b", text) and not re.search(r"abstract|@(Tag|Category|Display)", text)
        code = re.sub(r'/\*.*?\*/|//[^\n]*|""".*?"""', "", text, flags=re.S)
        return [name.strip("`") for name in _TEST.findall(code)] if is_plain else []

    def plant(self, path: str, text: str, name: str) -> Planted | None:
        failure = f'if (true) throw {"new " if path.endswith(".java") else ""}AssertionError("{name}");'
        planted = Counter(_TEST.findall(text))
        others = Counter(re.findall(r"(?:void|fun) (\w+|`[^`]+`)\(", text)) - planted
        tests = {test.strip("`") for test in planted if test not in others}
        return Planted(_TEST.sub(lambda test: f"{test[0]} {failure}", text), tests) if tests else None


class Maven(JvmRunner):
    name = "maven"
    manifests = ("pom.xml",)
    suite_files = r"(^|/)\.mvn/(maven|jvm)\.config$"
    reports = ("target/surefire-reports/TEST-*.xml", "target/failsafe-reports/TEST-*.xml")


class Gradle(JvmRunner):
    name = "gradle"
    manifests = ("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts")
    suite_files = r"(^|/)src/(\w+Test|testFixtures)/"
    reports = ("build/test-results/**/TEST-*.xml",)


RUNNERS = [Maven(), Gradle()]
