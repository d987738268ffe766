//! What a `call` names: an SOP, or a file beside the caller's.

use std::path::{Component, Path, PathBuf};

pub const SOP_EXTENSIONS: [&str; 2] = ["yaml", "yml"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Callee {
    Name(String),
    /// The caller's folder joined with the path, without `.` and `..`.
    File(String),
}

impl Callee {
    /// `caller` is the path of the calling SOP's file.
    pub fn of(target: &str, caller: &str) -> Self {
        if !is_path(target) {
            return Self::Name(target.to_owned());
        }
        let path = normalized(&Path::new(caller).parent().unwrap_or(Path::new("")).join(target));
        Self::File(path.display().to_string())
    }
}

/// Whether the word for an SOP is a path, and not a name.
pub fn is_path(word: &str) -> bool {
    word.contains('/') || has_extension(Path::new(word), &SOP_EXTENSIONS)
}

/// In either case.
pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|found| extensions.iter().any(|extension| found.eq_ignore_ascii_case(extension)))
}

fn normalized(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            _ => plain.push(component),
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_relative_to_the_callers_file() {
        assert_eq!(Callee::of("review", "ci/main.yaml"), Callee::Name("review".into()));
        assert_eq!(Callee::of("./child.yaml", "ci/main.yaml"), Callee::File("ci/child.yaml".into()));
        assert_eq!(Callee::of("../../lib/x.yml", "ci/main.yaml"), Callee::File("../lib/x.yml".into()));
    }
}
