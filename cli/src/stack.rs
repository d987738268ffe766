//! Finds a repository's stack, and the commands that install, build and check it, from the files at its top.

use std::fs;
use std::path::Path;

use baton_sop::names::is_name;
use serde::Serialize;

const VENV: &str = "~/venv/bin";
/// An application often names its dependencies, and is no package that could be installed.
const LIST_DEPENDENCIES: &str = r#"python3 -c 'import tomllib; print(*tomllib.load(open("pyproject.toml", "rb"))["project"]["dependencies"], sep="\n")'"#;

/// A command that was not found is empty.
#[derive(Default, Serialize)]
pub struct Stack {
    pub stack: &'static str,
    pub install: String,
    pub build: String,
    pub typecheck: String,
    pub lint: String,
    pub test: String,
}

struct Top<'a>(&'a Path);

impl Stack {
    /// Of several, the first that has tests.
    pub fn find(folder: &Path) -> Self {
        let top = Top(folder);
        let mut found: Vec<_> = [top.cargo(), top.go(), top.node(), top.python(), top.make(), top.loose_python()]
            .into_iter()
            .flatten()
            .collect();
        found.sort_by_key(|stack| stack.test.is_empty());
        found.into_iter().next().unwrap_or_else(|| Self::of_repositories_in(folder))
    }

    /// For a workspace of several. Each command runs all of theirs, even after one has failed.
    fn of_repositories_in(folder: &Path) -> Self {
        let mut all = Self::default();
        for repository in baton_checks::repositories_in(folder).iter().filter(|repository| *repository != folder) {
            // Baton gives folders no names that a shell would act on, but this need not be its workspace.
            let Some(name) = repository.file_name().and_then(|name| name.to_str()).filter(|name| is_name(name)) else {
                continue;
            };
            for ((_, joined), (_, own)) in all.commands_mut().into_iter().zip(Self::find(repository).commands()) {
                if !own.is_empty() {
                    *joined += &format!("(cd {name} && {own}) || failed=1; ");
                }
            }
            all.stack = "several";
        }
        for (_, joined) in all.commands_mut().into_iter().filter(|(_, joined)| !joined.is_empty()) {
            *joined = format!("failed=0; {joined}test $failed = 0");
        }
        all
    }

    pub fn commands(&self) -> [(&'static str, &String); 5] {
        let Self { install, build, typecheck, lint, test, .. } = self;
        [("install", install), ("build", build), ("typecheck", typecheck), ("lint", lint), ("test", test)]
    }

    pub fn commands_mut(&mut self) -> [(&'static str, &mut String); 5] {
        let Self { install, build, typecheck, lint, test, .. } = self;
        [("install", install), ("build", build), ("typecheck", typecheck), ("lint", lint), ("test", test)]
    }

    fn of(stack: &'static str, commands: [&str; 5]) -> Self {
        let [install, build, typecheck, lint, test] = commands.map(str::to_owned);
        Self { stack, install, build, typecheck, lint, test }
    }
}

impl Top<'_> {
    fn has(&self, name: &str) -> bool {
        self.0.join(name).exists()
    }

    fn text(&self, name: &str) -> String {
        fs::read_to_string(self.0.join(name)).unwrap_or_default()
    }

    fn cargo(&self) -> Option<Stack> {
        let lint = "cargo clippy --workspace --all-targets -- -D warnings";
        let commands = [
            "cargo fetch",
            "cargo build --workspace",
            "cargo check --workspace --all-targets",
            lint,
            "cargo test --workspace",
        ];
        self.has("Cargo.toml").then(|| Stack::of("Rust", commands))
    }

    fn go(&self) -> Option<Stack> {
        self.has("go.mod")
            .then(|| Stack::of("Go", ["go mod download", "go build ./...", "", "go vet ./...", "go test ./..."]))
    }

    fn node(&self) -> Option<Stack> {
        let package: serde_json::Value =
            serde_json::from_str(self.text("package.json").trim_start_matches('\u{feff}')).ok()?;
        let managers = [
            ("pnpm-lock.yaml", "pnpm", "pnpm install --frozen-lockfile"),
            ("yarn.lock", "yarn", "yarn install --frozen-lockfile"),
            ("bun.lock", "bun", "bun install --frozen-lockfile"),
            ("bun.lockb", "bun", "bun install --frozen-lockfile"),
            ("package-lock.json", "npm", "npm ci"),
        ];
        let found = managers.into_iter().find(|(lock_file, ..)| self.has(lock_file));
        let (_, manager, install) = found.unwrap_or(("", "npm", "npm install --no-package-lock"));
        let is_script =
            |name: &&&str| package["scripts"][**name].as_str().is_some_and(|text| !text.contains("no test specified"));
        let script = |names: &[&str]| names.iter().find(is_script).map(|name| format!("{manager} run {name}"));
        let has_typescript = self.has("tsconfig.json") && package["devDependencies"]["typescript"].is_string();
        let typecheck =
            script(&["typecheck", "type-check", "check-types"]).or(has_typescript.then(|| "npx tsc --noEmit".into()));
        let [build, typecheck, lint, test] =
            [script(&["build"]), typecheck, script(&["lint"]), script(&["test"])].map(Option::unwrap_or_default);
        Some(Stack::of("Node", [install, &build, &typecheck, &lint, &test]))
    }

    fn python(&self) -> Option<Stack> {
        ["pyproject.toml", "setup.py", "requirements.txt"]
            .into_iter()
            .any(|name| self.has(name))
            .then(|| self.python_commands())
    }

    fn loose_python(&self) -> Option<Stack> {
        let entries =
            ["", "test", "tests"].into_iter().flat_map(|folder| fs::read_dir(self.0.join(folder))).flatten().flatten();
        let is_test = |name: String| name.ends_with("_test.py") || (name.starts_with("test_") && name.ends_with(".py"));
        entries.filter_map(|entry| entry.file_name().into_string().ok()).any(is_test).then(|| self.python_commands())
    }

    fn python_commands(&self) -> Stack {
        let project = self.text("pyproject.toml");
        let uses = |tool: &str, own_file: &str| project.contains(&format!("[tool.{tool}")) || self.has(own_file);
        let (mypy, ruff) = (uses("mypy", "mypy.ini").then_some("mypy"), uses("ruff", "ruff.toml").then_some("ruff"));
        let run = |tool: Option<&str>, arguments: &str| match tool {
            None => String::new(),
            Some(tool) if self.has("uv.lock") => format!("uv run --with {tool} {tool}{arguments}"),
            Some(tool) => format!("{VENV}/python -m {tool}{arguments}"),
        };
        let tools: Vec<_> = [Some("pytest"), mypy, ruff].into_iter().flatten().collect();
        let install = if self.has("uv.lock") { "uv sync".to_owned() } else { self.pip_install(&tools, &project) };
        Stack::of("Python", [&install, "", &run(mypy, " ."), &run(ruff, " check"), &run(Some("pytest"), "")])
    }

    fn pip_install(&self, tools: &[&str], project: &str) -> String {
        let pip = format!("{VENV}/pip install -q");
        let mut install = format!("python3 -m venv ~/venv && {pip} {}", tools.join(" "));
        let lists = ["requirements.txt", "requirements-dev.txt", "requirements-test.txt"];
        install.extend(lists.into_iter().filter(|list| self.has(list)).map(|list| format!(" -r {list}")));
        if self.has("setup.py") || project.lines().any(|line| matches!(line.trim(), "[project]" | "[build-system]")) {
            install += &format!(" && {{ {pip} -e '.[dev,test,tests]' || {pip} -r <({LIST_DEPENDENCIES}); }}");
        }
        install
    }

    fn make(&self) -> Option<Stack> {
        let makefile = fs::read_to_string(self.0.join("Makefile")).ok()?;
        let targets: Vec<_> = makefile.lines().filter_map(|line| Some(line.split_once(':')?.0.trim_end())).collect();
        let make = |names: &[&str]| {
            names.iter().find(|name| targets.contains(name)).map(|name| format!("make {name}")).unwrap_or_default()
        };
        Some(Stack::of(
            "Make",
            ["", &make(&["build", "all"]), &make(&["typecheck"]), &make(&["lint"]), &make(&["test", "check"])],
        ))
    }
}
