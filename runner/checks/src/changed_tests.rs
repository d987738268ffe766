//! The tests that a change adds and takes away, as its files define them.

use crate::change::{ChangedFile, Side};
use crate::source::paths;
use crate::{Change, test_code};

/// The tests, with their files, that only this side has. One that has moved is on both.
pub fn tests_only_in(change: &Change, side: Side) -> Vec<(&str, &ChangedFile)> {
    let mut elsewhere: Vec<_> = change.files.iter().flat_map(|file| tests_of(file, side.other())).collect();
    let mut take =
        |name: &str| elsewhere.iter().position(|other| *other == name).map(|found| elsewhere.swap_remove(found));
    let own = change.files.iter().flat_map(|file| tests_of(file, side).into_iter().map(move |name| (name, file)));
    own.filter(|(name, _)| take(name).is_none()).collect()
}

/// A script that is named like a test, and defines none, is one itself.
fn tests_of(file: &ChangedFile, side: Side) -> Vec<&str> {
    let (text, name) = (file.text(side), paths::name(&file.path));
    let is_a_test =
        test_code::is_test_file(name) || (is_shell_script(name, text) && test_code::is_test_file(&file.path));
    match test_code::tests_in(text) {
        names if names.is_empty() && !text.is_empty() && is_a_test => vec![name],
        names => names,
    }
}

pub fn is_shell_script(path: &str, text: &str) -> bool {
    path.ends_with(".sh") || text.starts_with("#!")
}

/// A new Rust module has its tests inside it, where nothing can part them from the code that they test.
pub fn is_new_code(file: &ChangedFile) -> bool {
    file.before.is_none() && file.path.ends_with(".rs") && !test_code::is_test_file(&file.path)
}

pub fn tests_in_new_code(change: &Change) -> Vec<&str> {
    tests_only_in(change, Side::After).into_iter().filter(|(_, file)| is_new_code(file)).map(|(name, _)| name).collect()
}
