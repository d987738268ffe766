//! What names may look like, and what a misspelt one probably meant.

const MAX_NAME_CHARS: usize = 64;
const MAX_CHOICES_SHOWN: usize = 16;

/// The project of whoever names none.
pub const DEFAULT_PROJECT: &str = "default";

/// In the API, an empty name stands for the default project.
pub fn project_or_default(name: &str) -> &str {
    if name.is_empty() { DEFAULT_PROJECT } else { name }
}

pub const NAME_RULE: &str = "use up to 64 letters, digits, `_`, `-` and `.`, starting with a letter, digit or `_`";

/// Whether the text is safe as a file name and as part of a git ref.
pub fn is_name(text: &str) -> bool {
    let allowed = |character: char| character.is_alphanumeric() || "_-.".contains(character);
    text.chars().all(allowed) && text.chars().count() <= MAX_NAME_CHARS && is_branch(text)
}

pub const USER_NAME_RULE: &str = "use up to 64 of a to z in lower case, digits, `_`, `-` and `.`";

/// Stricter, or there could be two people whom nobody can tell apart.
pub fn is_user_name(text: &str) -> bool {
    is_name(text) && text.is_ascii() && text == text.to_lowercase()
}

/// Splits `id[3]` into its parts. Any other text is an id.
pub fn split_instance(name: &str) -> (&str, Option<u32>) {
    let parts = name.strip_suffix(']').and_then(|rest| rest.split_once('['));
    match parts.map(|(id, index)| (id, index.parse())) {
        Some((id, Ok(index))) => (id, Some(index)),
        _ => (name, None),
    }
}

pub const VARIABLE_RULE: &str =
    "use letters, digits and `_`, and start with neither a digit nor `BATON_`, which is Baton's own";

/// Whether a node may be given a variable or a secret of this name.
pub fn is_variable(text: &str) -> bool {
    text.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
        && text.starts_with(|first: char| !first.is_ascii_digit())
        && !text.starts_with("BATON_")
}

/// The rules of `git check-ref-format --branch`.
pub fn is_branch(text: &str) -> bool {
    let forbidden = |character: char| character.is_control() || " ~^:?*[\\".contains(character);
    let good_part = |part: &str| !part.is_empty() && !part.starts_with('.') && !part.ends_with(".lock");
    text.split('/').all(good_part)
        && !text.contains(forbidden)
        && !text.contains("..")
        && !text.contains("@{")
        && !text.starts_with('-')
        && !text.ends_with('.')
        && !matches!(text, "@" | "HEAD")
}

/// One that is safe in a path, a tag and a command.
pub fn is_version(text: &str) -> bool {
    is_name(&text.replace('+', "-"))
}

/// A remedy for an unknown name: the nearest known one, else the choices.
pub fn suggest<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: indexmap::IndexSet<_> = known.into_iter().collect();
    match nearest(unknown, known.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if known.is_empty() => "there are none to choose from".to_owned(),
        None => {
            let shown: Vec<_> = known.iter().take(MAX_CHOICES_SHOWN).map(|name| format!("`{name}`")).collect();
            let rest = if known.len() > shown.len() { ", …" } else { "" };
            format!("choose from {}{rest}", shown.join(", "))
        }
    }
}

/// If one is near enough to have been meant.
pub fn nearest<'a>(unknown: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let distance = |name: &str| strsim::osa_distance(&unknown.to_lowercase(), &name.to_lowercase());
    let (distance, name) = known.map(|name| (distance(name), name)).min()?;
    (distance <= unknown.len().div_ceil(3)).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_cannot_leave_a_folder_or_break_a_ref() {
        for good in ["test", "unit-tests", "report.html", "_x", "3d", "prüfung"] {
            assert!(is_name(good), "{good}");
        }
        for bad in ["", ".", "..", ".git", "a/b", "-x", "a b", "a.lock", "a..b", "end."] {
            assert!(!is_name(bad), "{bad}");
        }
    }

    #[test]
    fn branches_follow_the_rules_of_git() {
        for good in ["result", "baton/k3x9", "fix/ISO-weeks_2"] {
            assert!(is_branch(good), "{good}");
        }
        for bad in ["", "a b", "/a", "a/", "a//b", "a/.b", "-f", "a:b", "HEAD", "a@{1}", "a\n"] {
            assert!(!is_branch(bad), "{bad:?}");
        }
    }

    #[test]
    fn a_near_miss_is_suggested_and_a_far_one_lists_the_choices() {
        assert_eq!(suggest("neds", ["needs", "retry"]), "did you mean `needs`?");
        assert_eq!(suggest("colour", ["needs", "retry"]), "choose from `needs`, `retry`");
    }
}
