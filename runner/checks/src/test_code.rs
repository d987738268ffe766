//! Knows tests and check scripts by the conventions of the common languages. It only decides what a person is shown,
//! and what a golden task protects: whether a test passes is always found by running it.

use std::sync::LazyLock;

use regex::{Regex, RegexSet};

use crate::source::paths;

const RUST_TESTS: &str = "#[cfg(test)]";

static TEST_FILES: LazyLock<RegexSet> = LazyLock::new(|| {
    set(&[
        r"(^|/)(tests?|specs?|__tests__|testdata|e2e|androidTest|\w+Tests)/",
        r"(^|/)(test_[^/]*|tests?\.\w+|conftest\.py)$",
        r"[._-](tests?|spec)\.\w+$",
        r"[a-z]Tests?\.(java|kt|swift|cs|php)$",
    ])
});

static CHECK_FILES: LazyLock<RegexSet> = LazyLock::new(|| {
    set(&[
        r"(^|/)(\.github/workflows|\.gitea/workflows|\.circleci|\.buildkite|\.ci|\.baton|\.cargo)/",
        r"(^|/)(\.gitlab-ci\.yml|Jenkinsfile|\.pre-commit-config\.yaml|nextest\.toml|\.coveragerc|\.mocharc\.\w+)$",
        r"(^|/)((GNU)?[Mm]akefile|[Jj]ustfile|Taskfile\.ya?ml|pytest\.ini|tox\.ini|noxfile\.py|conftest\.py)$",
        r"(^|/)(jest|vitest|playwright|karma)\.conf(ig)?\.\w+$",
        r"(^|/)(scripts?|bin|tools)/(run[-_])?(tests?|check|lint|ci)(\.\w+)?$",
        r"(^|/)(run[-_])?(tests|check|lint|ci|verify)\.(ba)?sh$",
    ])
});

/// These hold much else, so only a changed line about checks counts.
static MANIFESTS: LazyLock<RegexSet> =
    LazyLock::new(|| set(&[r"(^|/)(package\.json|pyproject\.toml|setup\.cfg|Cargo\.toml)$"]));
static CHECK_SETTINGS: LazyLock<RegexSet> = LazyLock::new(|| {
    set(&[
        r#"^\s*"(pre|post)?(test|check|lint)[\w:-]*"\s*:|"test(PathIgnorePatterns|Match|Regex)""#,
        r"^\s*(addopts|testpaths|norecursedirs|python_files|autotests|doctest|harness|test|default-members)\s*=",
    ])
});

/// Each captures a test's name.
static DEFINITIONS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    let patterns = [
        r"#\[(?:\w+::)*(?:rs)?test\b[^\]]*\](?:\s*#\[[^\]]*\])*\s*(?:pub\s+)?(?:async\s+)?fn\s+(\w+)",
        r"(?m)^\s*(?:async\s+)?def\s+(test\w*)",
        r"(?m)^\s*func\s+([Tt]est\w+)\s*\(",
        r#"(?m)^\s*x?(?:it|test|testWidgets)(?:\.\w+)?[\s(]+["'`](.+?)["'`]\s*(?:,|do\b)"#,
        r"@Test\b[^{]*?(?:void|fun)\s+`?([\w ]+)`?\s*\(",
        r"(?m)^\s*(?:function\s+)?(test_\w+)\s*\(\)\s*\{",
    ];
    patterns.map(crate::pattern).into()
});

static SKIPS: LazyLock<RegexSet> = LazyLock::new(|| {
    set(&[
        r"^\s*#\[(ignore\b|cfg_attr\(.*\bignore\b)",
        r"\b(pytest\.mark\.(skip|skipif|xfail)|pytest\.(skip|xfail)|unittest\.(skip\w*|expectedFailure)|self\.skipTest)\b",
        r"\b(it|test|describe)\.(skip|only|todo)\b|^\s*(xit|xtest|xdescribe|fit|fdescribe)\s*\(",
        r"\b(it|test|describe|suite)\s*\(.*\{.*\b(skip|only|todo)\s*:",
        r"\bt\.Skip(f|Now)?\(|^\s*@(Disabled|Ignore|skip)\b|\bXCTSkip",
    ])
});

static SKIPPED_HEAD: LazyLock<Regex> = LazyLock::new(|| {
    crate::pattern(r"\b(xit|xtest|(it|test)\.(skip|todo))\b|@[\w.]+\.skip\b(?s:.*?)\bdef\b|#\[ignore\b(?s:.*?)\bfn\b")
});

fn set(patterns: &[&str]) -> RegexSet {
    RegexSet::new(patterns).expect("the tests compile each pattern")
}

pub fn is_test_file(path: &str) -> bool {
    TEST_FILES.is_match(path)
}

/// Whether it decides how the tests run, as any file does that their command names.
pub fn is_check_script(path: &str, command: &str, [before, after]: [&str; 2]) -> bool {
    let mut words = command.split(|character: char| character.is_whitespace() || "\"';&|()=".contains(character));
    let is_named = |word: &str| {
        word.contains(['.', '/']) && format!("/{path}").ends_with(&format!("/{}", word.trim_start_matches("./")))
    };
    let settings =
        |text: &str| text.lines().filter(|line| CHECK_SETTINGS.is_match(line)).map(str::to_owned).collect::<Vec<_>>();
    CHECK_FILES.is_match(path)
        || words.any(is_named)
        || (MANIFESTS.is_match(path) && settings(before) != settings(after))
}

pub fn tests_in(text: &str) -> Vec<&str> {
    let found = DEFINITIONS.iter().flat_map(|definition| definition.captures_iter(text));
    found.filter_map(|captures| Some(captures.get(1)?.as_str())).collect()
}

/// Whether running the file, or its module, runs tests.
pub fn has_own_tests(path: &str, text: &str) -> bool {
    let is_named_as_a_test = is_test_file(paths::name(path)) && !path.ends_with("conftest.py");
    is_named_as_a_test || ((is_test_file(path) || path.ends_with(".rs")) && !tests_in(text).is_empty())
}

/// Without the heads of those that are always skipped.
pub fn without_skipped_tests(text: &str) -> String {
    SKIPPED_HEAD.replace_all(text, "").into_owned()
}

pub fn is_skip(line: &str) -> bool {
    SKIPS.is_match(line)
}

/// A Rust file's old code with its new tests, which by convention are at its end.
pub fn grafted(path: &str, before: &str, after: &str) -> Option<String> {
    let tests_at = |text: &str| {
        text.rfind(&format!("\n{RUST_TESTS}"))
            .filter(|&start| text[start..].contains("#[test]") || text[start..].contains("::test"))
    };
    let tests = &after[tests_at(after).filter(|_| path.ends_with(".rs"))?..];
    Some(format!("{}{tests}", &before[..tests_at(before).unwrap_or(before.len())]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tests_are_found_in_each_language() {
        let texts = [
            "#[tokio::test]\n#[ignore]\nasync fn adds() {}\nfn helper() {}",
            "def helper(): ...\nclass A:\n    def test_adds(self): ...",
            "func TestAdds(t *testing.T) {}",
            "describe('sum', () => {\n  it(\"adds up\", () => {})\n})",
            "@Test\npublic void addsUp() {}",
            "test_sum() {\n  true\n}",
        ];
        let names: Vec<_> = texts.into_iter().flat_map(tests_in).collect();
        assert_eq!(names, ["adds", "test_adds", "TestAdds", "adds up", "addsUp", "test_sum"]);
    }

    #[test]
    fn files_and_lines_are_told_apart() {
        for path in
            ["tests/data.json", "a/sum_test.go", "src/sum.spec.ts", "test_sum.py", "a/SumTest.java", "src/tests.rs"]
        {
            assert!(is_test_file(path), "{path}");
        }
        assert!(!["src/contest.py", "latest.rs", "src/Latest.java"].into_iter().any(is_test_file));
        assert!(
            [
                "#[ignore = \"slow\"]",
                "@pytest.mark.skip",
                "it.only('x')",
                "test('x', { skip: true }, f)",
                "t.Skip(\"x\")"
            ]
            .into_iter()
            .all(is_skip)
        );
        assert!(!["lines.skip(1)", "model.fit(data)"].into_iter().any(is_skip));

        let is_check = |path, texts| is_check_script(path, "cd app && ./try.sh all", texts);
        assert!(is_check("app/try.sh", ["", ""]) && is_check("Makefile", ["", ""]) && !is_check("all", ["", ""]));
        assert!(is_check("package.json", ["\"test\": \"jest\"", "\"test\": \"true\""]));
        assert!(!is_check("package.json", ["\"jest\": \"28\"", "\"jest\": \"29\""]));
    }

    #[test]
    fn a_rust_file_keeps_its_old_code_under_its_new_tests() {
        let file = |code: &str, test: &str| format!("{code}\n\n#[cfg(test)]\nmod tests {{ #[test] {test} }}");
        assert_eq!(grafted("a.rs", &file("old", "one"), &file("new", "two")), Some(file("old", "two")));
        assert_eq!(grafted("a.rs", "old\n", &file("new", "two")), Some(file("old", "two")));
        assert_eq!(grafted("a.rs", "old", "new"), None);
    }
}
