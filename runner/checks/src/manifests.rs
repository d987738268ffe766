//! The package managers' files: what a package is called, and what it needs to run.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::finding::Place;
use crate::source::{Tree, paths};
use crate::test_code::is_test_file;

pub const DART: &str = "pubspec.yaml";
/// Those of the build systems that cannot be read.
pub const UNREAD: [&str; 6] = ["pom.xml", "build.gradle", "build.gradle.kts", DART, "Gemfile", "composer.json"];

type Names = BTreeMap<String, IgnoredAny>;

pub struct Dependency {
    pub name: String,
    pub place: Place,
}

/// What a manifest says.
#[derive(Default)]
struct Package {
    name: Option<String>,
    needs: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Cargo {
    package: Target,
    lib: Target,
    bin: Vec<Target>,
    test: Vec<Target>,
    bench: Vec<Target>,
    example: Vec<Target>,
    dependencies: BTreeMap<String, Requirement>,
    target: BTreeMap<String, Cargo>,
    workspace: Option<Box<Cargo>>,
}

#[derive(Default, Deserialize)]
struct Target {
    name: Option<String>,
    path: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Requirement {
    Renamed { package: String },
    Plain(IgnoredAny),
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Npm {
    name: Option<String>,
    dependencies: BTreeMap<String, String>,
    optional_dependencies: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pyproject {
    project: PythonProject<Vec<String>>,
    tool: PythonTools,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PythonTools {
    poetry: PythonProject<Names>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PythonProject<Needs: Default> {
    name: Option<String>,
    dependencies: Needs,
}

/// Those that the tree's packages need in order to run, but for one another.
pub fn dependencies(tree: &Tree) -> Vec<Dependency> {
    let (mut own, mut found) = (BTreeSet::new(), Vec::new());
    for path in tree.files().filter(|path| !is_test_file(path)) {
        let Some(read) = reader_for(paths::name(path)) else { continue };
        let text = tree.text(path).unwrap_or_default();
        let Package { name, needs } = read(&text).unwrap_or_default();
        own.extend(name);
        found.extend(needs.into_iter().map(|name| Dependency { place: Place::new(path, line_of(&name, &text)), name }));
    }
    found.retain(|dependency| !own.contains(&dependency.name));
    found
}

pub fn is_broken(tree: &Tree, path: &str) -> bool {
    reader_for(paths::name(path)).is_some_and(|read| tree.text(path).and_then(|text| read(&text)).is_none())
}

fn reader_for(name: &str) -> Option<fn(&str) -> Option<Package>> {
    Some(match name {
        "package.json" => npm,
        "Cargo.toml" => cargo,
        "pyproject.toml" => pyproject,
        "requirements.txt" => |text| Some(Package { name: None, needs: python_names(text.lines()) }),
        "go.mod" => |text| Some(Package { name: go_module(text), needs: go_directives(text, "require") }),
        _ => return None,
    })
}

/// The first line that begins with the name, or else that holds it.
fn line_of(name: &str, text: &str) -> u32 {
    let is_in_names = |character: char| character.is_alphanumeric() || "@/-_".contains(character);
    let starts = |line: &str| {
        let rest = line.trim_start_matches([' ', '\t', '"', '\'']).strip_prefix(name);
        rest.is_some_and(|rest| !rest.starts_with(is_in_names))
    };
    let index = text.lines().position(starts).or_else(|| text.lines().position(|line| line.contains(name)));
    index.unwrap_or(0) as u32 + 1
}

fn npm(text: &str) -> Option<Package> {
    let Npm { name, dependencies, optional_dependencies } = serde_json::from_str(text).ok()?;
    let real_name = |(key, version): (String, String)| version.strip_prefix("npm:").map_or(key, str::to_owned);
    Some(Package { name, needs: dependencies.into_iter().chain(optional_dependencies).map(real_name).collect() })
}

fn cargo(text: &str) -> Option<Package> {
    let Cargo { package, mut dependencies, target, .. } = Cargo::parse(text)?;
    dependencies.extend(target.into_values().flat_map(|it| it.dependencies));
    let real_name = |(key, requirement)| if let Requirement::Renamed { package } = requirement { package } else { key };
    Some(Package { name: package.name, needs: dependencies.into_iter().map(real_name).collect() })
}

fn pyproject(text: &str) -> Option<Package> {
    let Pyproject { project, tool: PythonTools { poetry } } = toml::from_str(text).ok()?;
    let of_poetry = poetry.dependencies.keys().filter(|name| *name != "python");
    let needs = python_names(project.dependencies.iter().chain(of_poetry).map(String::as_str));
    Some(Package { name: project.name.or(poetry.name), needs })
}

fn python_names<'a>(requirements: impl Iterator<Item = &'a str>) -> Vec<String> {
    let ends_name = |character: char| !character.is_alphanumeric() && !"-_.".contains(character);
    let names = requirements.filter_map(|requirement| requirement.trim().split(ends_name).next());
    names.filter(|name| name.starts_with(char::is_alphanumeric)).map(str::to_owned).collect()
}

pub fn go_module(text: &str) -> Option<String> {
    go_directives(text, "module").pop()
}

/// The first word of each, alone or in a block.
fn go_directives(text: &str, verb: &str) -> Vec<String> {
    let (mut found, mut block) = (Vec::new(), None);
    for line in text.lines().filter(|line| !line.contains("// indirect")) {
        let code = line.split("//").next().unwrap_or_default();
        match code.split_whitespace().collect::<Vec<_>>()[..] {
            [first, "("] => block = Some(first),
            [")"] => block = None,
            [name, ..] if block == Some(verb) => found.push(name),
            [first, name, ..] if first == verb => found.push(name),
            _ => {}
        }
    }
    found.into_iter().map(|name| name.trim_matches('"').to_owned()).collect()
}

impl Cargo {
    pub fn parse(text: &str) -> Option<Self> {
        toml::from_str(text).ok()
    }

    pub fn library(&self) -> &str {
        self.lib.path.as_deref().unwrap_or("src/lib.rs")
    }

    /// As code writes them.
    pub fn library_names(&self) -> impl Iterator<Item = String> {
        self.lib.name.iter().chain(&self.package.name).map(|name| name.replace('-', "_"))
    }

    pub fn named_roots(&self) -> impl Iterator<Item = &str> {
        let others = [&self.bin, &self.test, &self.bench, &self.example].into_iter().flatten();
        [self.library()].into_iter().chain(others.filter_map(|target| target.path.as_deref()))
    }

    /// Other names for packages, and their own, as code writes them.
    pub fn renames(&self) -> Vec<(String, String)> {
        let all = self.dependencies.iter().chain(self.workspace.iter().flat_map(|it| &it.dependencies));
        let rename = |(key, requirement): (&String, &Requirement)| match requirement {
            Requirement::Renamed { package } => Some((key.replace('-', "_"), package.replace('-', "_"))),
            Requirement::Plain(_) => None,
        };
        all.filter_map(rename).collect()
    }
}
